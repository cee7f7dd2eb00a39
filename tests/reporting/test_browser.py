"""Reports as headless Chromium lays them out."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import bayesdir as bd

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="There is no Chromium on PATH.")

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
# A report allows no script, so a page around it takes the measurements.
MEASURE = """
<script>
onload = () => {
  const found = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    scrolling: [...page.querySelectorAll(".scroll")]
      .filter(e => e.scrollWidth > e.clientWidth + 1).length,
    pictures: [...page.images].map(image => image.naturalWidth),
    figures: page.querySelectorAll(".picture").length,
    outside: page.querySelectorAll("script, link, [href], [src]:not([src^='data:'])").length,
    names: [...page.querySelectorAll("th")].map(cell => cell.textContent),
  }));
  document.body.textContent = JSON.stringify(found);
};
</script>
"""


def browse(page, folder, *flags):
    words = [BROWSER, *FLAGS, f"--user-data-dir={folder / 'profile'}", *flags, page.as_uri()]
    return subprocess.run(words, capture_output=True, check=True, timeout=300).stdout.decode()


@pytest.fixture(scope="module")
def reports(tmp_path_factory, full_report):
    folder, rng = tmp_path_factory.mktemp("reports"), np.random.default_rng(0)
    alphas = np.repeat(rng.gamma(1, 2, (2, 500)) + 0.2, 20, axis=0)
    counts = [rng.multinomial(3000, rng.dirichlet(alpha)) for alpha in alphas]
    wide = pd.DataFrame(counts, columns=[f"{'Bacteria;' * 8}genus_{i}" for i in range(500)])
    return {
        "full": full_report,
        "narrow": bd.report(folder / "2.html", bd.Mixture(1).fit_em(rng.dirichlet([5, 2], 50))),
        "wide": bd.report(folder / "500.html", bd.Mixture(2).fit_em(wide)),
    }


def test_pages_show_whole_offline_with_names_as_text(reports, awkward_names, tmp_path):
    views = [(name, width) for name in reports for width in (1000, 390)]
    frames = (
        f'<iframe width={width} src="{reports[name].as_uri()}"></iframe>' for name, width in views
    )
    (page := tmp_path / "frames.html").write_text(MEASURE + "".join(frames))
    dumped = browse(page, tmp_path, "--allow-file-access-from-files", "--dump-dom")
    measured = json.loads(html.unescape(re.search("<body>(.*)</body>", dumped, re.S)[1]))

    for (name, width), found in zip(views, measured, strict=True):
        assert len(found["pictures"]) == found["figures"] >= 2, name
        assert min(found["pictures"]) > 0, name
        assert (found["overflow"], found["outside"]) == (0, 0), (name, width)
        assert width < 1000 or not found["scrolling"], name
    assert set(awkward_names) <= set(measured[0]["names"])


def test_500_parts_print_on_a_few_pages(reports, tmp_path):
    browse(reports["wide"], tmp_path, f"--print-to-pdf={tmp_path / 'r.pdf'}")
    assert 3 <= len(re.findall(rb"/Type\s*/Page\b", (tmp_path / "r.pdf").read_bytes())) <= 10
