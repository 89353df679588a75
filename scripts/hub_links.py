"""Before a release is built: python scripts/hub_links.py REPOSITORY_URL COMMIT

PyPI and the napari hub cannot follow the README's relative links, and take the project's addresses
from pyproject.toml. This writes both, in the current folder, for the repository that publishes.
"""

import re
import sys
from pathlib import Path

RELATIVE_LINK = re.compile(r"(!?)(\[[^\]]*\])\((?![a-z]+:|#)([^)]+)\)")


def main(repository, commit):
    def absolute(link):
        image, label, path = link.groups()
        return f"{image}{label}({repository}/blob/{commit}/{path}{'?raw=true' if image else ''})"

    readme = Path("README.md")
    readme.write_text(RELATIVE_LINK.sub(absolute, readme.read_text("utf-8")), "utf-8")
    addresses = {
        "Homepage": repository,
        "Source Code": repository,
        "Documentation": f"{repository}/blob/{commit}/docs/index.md",
        "Bug Tracker": f"{repository}/issues",
    }
    with Path("pyproject.toml").open("a", encoding="utf-8") as project:
        project.write("\n[project.urls]\n")
        project.writelines(f'"{name}" = "{address}"\n' for name, address in addresses.items())


if __name__ == "__main__":
    main(*sys.argv[1:])
