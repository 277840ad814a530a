"""Looks at pages and PDFs as a reader does: in Chromium, and with a ruler."""

from contextlib import contextmanager

import numpy as np
import pypdfium2
from lxml import html
from playwright.sync_api import sync_playwright

from tests.support.programs import program

PIXELS_PER_MM = 10


@contextmanager
def browsing(file, **context):
    """It fails if the page asks for anything, or has an error."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page, faults = browser.new_page(**context), []
        page.on("request", lambda request: request.url == file.as_uri() or faults.append(request))
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(file.as_uri())
        yield page
        browser.close()
    assert not faults


def text_of(element):
    return " ".join(" ".join(element.xpath(".//text()[not(parent::style|parent::script)]")).split())


def parsed(file):
    return html.fromstring(file.read_text(), parser=html.HTMLParser(huge_tree=True))


def pdf_texts(pdf):
    pages = pypdfium2.PdfDocument(pdf)
    return [" ".join(page.get_textpage().get_text_bounded().split()) for page in pages]


def pixels_of(pdf, page=0):
    drawn = pypdfium2.PdfDocument(pdf)[page].render(PIXELS_PER_MM * 25.4 / 72)
    return np.asarray(drawn.to_pil().convert("RGB"), int)


def grid_of(pixels):
    """The part of a page that is ruled in red."""
    red = (pixels[..., 0] > 200) & (pixels[..., 0] - pixels[..., 1:].max(axis=2) > 12)
    columns, rows = (np.flatnonzero(red.mean(axis=axis) > 0.05) for axis in (0, 1))
    return pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def size_mm(pixels):
    return pixels.shape[1] / PIXELS_PER_MM, pixels.shape[0] / PIXELS_PER_MM
