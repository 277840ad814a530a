"""One alert, laid out to be judged by eye."""
