"""Fetches the web sites that `gazeseg-export pages --sites` renders. Needs `npm`, and Debian 12's `apt-get`."""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple


class Site(NamedTuple):
    split: str
    name: str
    licence: str
    package: str  # NAME@VERSION from npm, or a bare name from Debian, whose release fixes the version
    folder: str = "."
    pages: str = "*.html"  # patterns, separated by spaces


SITES = (
    Site("train", "adminlte", "MIT", "admin-lte@2.4.18", ".", "index*.html pages/**/*.html"),
    Site("train", "gentelella", "MIT", "gentelella@1.4.0", ".", "production/*.html"),
    Site("train", "argon", "MIT", "@creative-tim-official/argon-dashboard-free@1.2.0", ".", "*.html examples/*.html"),
    Site("train", "sneat", "MIT", "sneat-bootstrap-html-admin-template-free@1.0.0", ".", "html/*.html"),
    Site("train", "softui", "MIT", "soft-ui-design-system@1.0.4", ".", "*.html pages/*.html"),
    Site("train", "creative", "MIT", "startbootstrap-creative@5.1.8"),
    Site("train", "resume", "MIT", "startbootstrap-resume@5.0.8"),
    Site("train", "business", "MIT", "startbootstrap-modern-business@5.0.7", "dist"),
    Site("train", "casual", "MIT", "startbootstrap-business-casual@5.0.7"),
    Site("train", "shopitem", "MIT", "startbootstrap-shop-item@5.0.4", "dist"),
    Site("train", "grayscale", "MIT", "startbootstrap-grayscale@5.0.8"),
    Site("train", "shop", "MIT", "startbootstrap-shop-homepage@5.0.4", "dist"),
    Site("train", "bloghome", "MIT", "startbootstrap-blog-home@5.0.9", "dist"),
    Site("train", "flask", "BSD-3-Clause", "python-flask-doc", "python-flask-doc/html", "*.html [pt]*/*.html"),
    Site("train", "scrapy", "BSD-3-Clause", "python-scrapy-doc", "python-scrapy-doc/html", "[it]*/*.html"),
    Site("train", "xarray", "Apache-2.0", "python-xarray-doc", "python-xarray-doc/html", "*.html [eu]*/*.html"),
    Site("train", "django", "BSD-3-Clause", "python-django-doc", "python-django-doc/html", "[hit]*/*.html"),
    Site(
        "train", "javadoc", "Apache-2.0", "libcommons-lang3-java-doc", "libcommons-lang3-java/api", "org/*/*/*/*.html"
    ),
    Site("train", "sqlite", "public domain", "sqlite3-doc", "sqlite3", "[a-jm-z]*.html"),
    Site("train", "apache", "Apache-2.0", "apache2-doc", "apache2-doc/manual", "en/*.html en/howto/*.html"),
    Site("train", "rustdoc", "MIT OR Apache-2.0", "cargo-doc", "cargo/doc", "syn/*.html quote/*.html"),
    Site("val", "postgresql", "PostgreSQL", "postgresql-doc-15", "postgresql-doc-15/html", "tutorial*.html"),
    Site("val", "nodejs", "MIT", "nodejs-doc", "nodejs/api", "[b-z]*.html"),
    Site("val", "backstrap", "MIT", "@digitallyhappy/backstrap@0.5.1", "dist", "*.html base/*.html"),
    Site("val", "portfolio", "MIT", "startbootstrap-stylish-portfolio@5.0.8"),
    Site("test", "mkdocs", "BSD-2-Clause", "mkdocs-doc", "mkdocs/html", "index.html *-guide/*.html"),
    Site("test", "structlog", "MIT OR Apache-2.0", "python-structlog-doc", "python-structlog-doc/html"),
    Site("test", "tabler", "MIT", "tabler-ui@0.0.34", "dist"),
    Site("test", "cleanblog", "MIT", "startbootstrap-clean-blog@5.0.8"),
    Site("test", "landing", "MIT", "startbootstrap-landing-page@5.0.8"),
    Site("test", "freelancer", "MIT", "startbootstrap-freelancer@5.1.3"),
)
# Debian's manuals hold links to these packages' styles, scripts and fonts.
LINKED = (
    "fonts-font-awesome",
    "fonts-lato",
    "libjs-bootstrap4",
    "libjs-highlight.js",
    "libjs-jquery",
    "libjs-sphinxdoc",
    "libjs-underscore",
    "sphinx-rtd-theme-common",
)


def run(*command: str | Path, folder: Path) -> None:
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def from_npm(package: str, work: Path) -> Path:
    run("npm", "pack", "--loglevel=error", "--ignore-scripts", package, folder=work)
    shutil.unpack_archive(next(work.glob("*.tgz")), work, filter="data")
    return work / "package"


def from_debian(package: str, work: Path) -> Path:
    run("apt-get", "download", "-qq", package, *LINKED, folder=work)
    for archive in sorted(work.glob("*.deb")):
        run("dpkg-deb", "-x", archive, work, folder=work)
    return work / "usr/share/doc"


def fetch(site: Site, out: Path) -> None:
    with tempfile.TemporaryDirectory() as work:
        source = (from_npm if "@" in site.package else from_debian)(site.package, Path(work)) / site.folder
        pages = {page for pattern in site.pages.split() for page in source.glob(pattern)}
        if not pages:
            raise SystemExit(f"{site.package} has no {site.pages} in {site.folder}")

        def unwanted(folder: str, names: list[str]) -> list[str]:
            # Other HTML files are fragments, or demos of the libraries that the site uses.
            paths = [Path(folder, name) for name in names]
            return [path.name for path in paths if not path.exists() or (path.suffix == ".html" and path not in pages)]

        shutil.copytree(source, out, ignore=unwanted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets SPLIT/SITE/; sites that it already has are kept")
    folder = parser.parse_args().folder
    for site in SITES:
        if not (out := folder / site.split / site.name).exists():
            print(f"{out}: {site.package} ({site.licence})", flush=True)
            fetch(site, out)


if __name__ == "__main__":
    main()
