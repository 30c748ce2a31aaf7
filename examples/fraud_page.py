"""Write the page of a fraud model's log, and take a picture of it if Chromium is installed.

python examples/fraud_page.py [FOLDER]

The payments are made up, from a fixed seed. The model is poor in Brazil, and on two days. This
writes payments.csv, page.html and page.png to FOLDER, or to the current folder. The page is that of
this command:

    streammetrics replay payments.csv --pos-label fraud --threshold 0.2 --by country \\
        --time time --every 1d --title "Card fraud, March" --html page.html
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from streammetrics.replay import replay

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".").resolve()
folder.mkdir(parents=True, exist_ok=True)
log, page, picture = (folder / name for name in ("payments.csv", "page.html", "page.png"))

rng, rows = np.random.default_rng(0), 80_000
country = rng.choice(["Germany", "France", "Brazil", "Japan"], rows, p=[0.4, 0.3, 0.15, 0.15])
time = pd.Timestamp("2026-03-01") + pd.to_timedelta(rng.integers(28 * 86_400, size=rows), "s")
is_fraud = rng.random(rows) < 0.012
skill = np.where(country == "Brazil", 1.5, 2.6) * np.where(time.day.isin([19, 20]), 0.3, 1)
score = 1 / (1 + np.exp(6.8 - 2.2 * rng.normal(skill * is_fraud)))
label = np.where(is_fraud, "fraud", "ok")
pd.DataFrame({"time": time, "country": country, "label": label, "score": score}).to_csv(
    log, index=False
)

report = replay(log, pos_label="fraud", threshold=0.2, by="country", time="time", every="1d")
report.with_options(title="Card fraud, March").save_html(page)
print(f"Wrote {page}")

if browser := shutil.which("chromium"):
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update", "--hide-scrollbars"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    flags += ["--window-size=1200,740", f"--screenshot={picture}"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [browser, *flags, f"--user-data-dir={profile}", page.as_uri()]
        subprocess.run(command, check=True, capture_output=True, timeout=120)
    Image.open(picture).convert("RGB").quantize().save(picture, optimize=True)
    print(f"Wrote {picture}")
