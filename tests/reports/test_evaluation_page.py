import base64
import subprocess

from lxml import etree, html

from tests.support.programs import program
from tests.support.scores import evaluated, scored_patients

MARKUP = "<script>document.title='ran'</script>$\\x{$ 東"
PROBE = """<script>onload = () => document.body.dataset.widths =
    [...document.images].map(image => image.naturalWidth)</script>"""


def test_the_page_stands_alone_and_shows_text_as_text(tmp_path):
    table = scored_patients().assign(race=[MARKUP, "white", "white"] * 300)
    table.loc[:29, "race"] = "rare"
    metrics = evaluated(tmp_path, table, "--paper", "ht", "--threshold", 0.3)
    source = (tmp_path / "report.html").read_text()
    page = html.fromstring(source)
    text = " ".join(page.text_content().split())
    for expected in (
        f"AUC {metrics['auc']:.3f} ({metrics['auc_low']:.3f} to {metrics['auc_high']:.3f})",
        f"{metrics['outcomes']['death']['hazard_ratio']:.2f}",
        "among tested patients",
        "0.867 to 0.876",
        "race: rare (small)",
        f"race: {MARKUP}",
    ):
        assert expected in text
    assert not page.xpath("//script | //link | //@href")
    for address in page.xpath("//@src"):
        plot = etree.fromstring(
            base64.b64decode(address.removeprefix("data:image/svg+xml;base64,"))
        )
        assert not plot.findall(".//{*}script")

    # The page's own policy forbids scripts, so the probe is let in.
    probed = tmp_path / "probed.html"
    probed.write_text(source.replace("default-src 'none';", "") + PROBE)
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--no-first-run"]
    browser = [program("chromium"), *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    shown = html.fromstring(subprocess.check_output([*browser, probed.as_uri()], timeout=60))
    widths = [int(width) for width in shown.body.get("data-widths").split(",")]
    assert len(widths) == 5
    assert min(widths) > 300
    assert shown.findtext(".//title") == "Evaluation of a table of scores"
