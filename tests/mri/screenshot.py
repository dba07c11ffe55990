"""Makes the README's picture anew. In `tests`: python -m mri.screenshot"""

import os
import tempfile
from pathlib import Path

from ctxhealth import ContextMRI, flush
from mri.browsing import chromium
from mri.scenes import refund_run

with tempfile.TemporaryDirectory() as folder, chromium() as browser:
    os.environ["CTXHEALTH_STORE"] = str(Path(folder, "store"))
    page = browser.new_page(viewport={"width": 1200, "height": 1400})
    page.set_content(ContextMRI(refund_run()).to_html())
    bottom = page.locator(".message.flagged").evaluate("summary => summary.getBoundingClientRect().bottom")
    picture = Path(__file__).parents[2] / "docs" / "images" / "mri.png"
    page.screenshot(path=picture, clip={"x": 0, "y": 0, "width": 1200, "height": bottom + 4})
    flush()
