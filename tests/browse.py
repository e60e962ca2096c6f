"""Drives a site in Chromium and prints what it saw as JSON. test_site.py runs it with no network."""

import json
import shutil
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright


def listed(page):
    return sorted(set(page.locator("tr[data-name]:visible").evaluate_all("rows => rows.map(r => r.dataset.name)")))


def filtering(page, home):
    page.goto(home)
    seen = {"all": listed(page)}
    page.get_by_label("Find").fill("boltclient")
    seen["class"] = listed(page)
    page.get_by_label("Find").fill("no such thing")
    seen["nothing"] = page.locator("output").inner_text()
    page.get_by_label("Find").fill("")
    page.get_by_label("Language").select_option("node")
    seen["language"] = listed(page)
    page.get_by_label("Language").select_option("")
    page.locator("select[name=lever]").select_option("OPENAI_BASE_URL")
    page.locator("select[name=verdict]").select_option("leaked")
    seen["verdict"] = listed(page)
    return seen


def following(page, home):
    page.goto(home)
    page.locator("tr[data-name=bolt] td[data-label=OPENAI_BASE_URL]").get_by_role("link", name="leaked").press("Enter")
    return {"text": page.locator(":target").inner_text(), "url": page.url}


def audit(page, url):
    page.goto(url)
    violations = Axe().run(page, options={"resultTypes": ["violations"], "preload": False}).response["violations"]
    wide = page.evaluate("document.documentElement.scrollWidth > innerWidth")
    return [f"{url}: {v['id']} {v['nodes'][0]['html']}" for v in violations] + [f"{url}: scrolls sideways"] * wide


def main(folder):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    origin = f"http://127.0.0.1:{server.server_port}"
    site = f"{origin}/plain/site"
    seen = {"errors": [], "requests": [], "violations": [], "hostile": [], "roots": [site, folder.as_uri()]}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def tab(**options):
            page = browser.new_page(**options)
            page.on("console", lambda message: seen["errors"].append(message.text))
            page.on("pageerror", lambda error: seen["errors"].append(str(error)))
            page.on("dialog", lambda dialog: (seen["errors"].append("a dialog opened"), dialog.dismiss()))
            page.on("request", lambda request: seen["requests"].append(request.url))
            return page

        wide, phone = tab(), tab(viewport={"width": 360, "height": 740}, color_scheme="dark")
        seen["filters"] = filtering(wide, f"{site}/")
        seen["served"] = following(wide, f"{site}/")
        seen["from a file"] = following(tab(java_script_enabled=False), (folder / "plain/site/index.html").as_uri())
        wide.goto(f"{site}/frameworks/acme.html")
        seen["badge"] = [wide.locator("img").evaluate("i => i.naturalWidth"), wide.locator("[data-site]").inner_text()]
        for page in (wide, phone):
            for name in ("index.html", "frameworks/dart.html", "frameworks/bolt/embeddings.html"):
                seen["violations"] += audit(page, f"{site}/{name}")
        for path in sorted((folder / "hostile/site").rglob("*.html")):
            wide.goto(path.as_uri())
            seen["hostile"].append([wide.locator("[onerror]").count(), wide.locator("body").inner_text()])
        browser.close()
    print(json.dumps(seen))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
