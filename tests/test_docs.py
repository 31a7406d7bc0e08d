# SPDX-License-Identifier: MIT
import re

import pytest

from harness import ROOT


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*/*.md")]),
                         ids=lambda page: page.stem)
def test_its_links_and_paths_exist(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (name, anchor)
    for path in re.findall(r"`((?:isa|kmod|user|tests|scripts)/[\w./*-]*)`", page.read_text()):
        assert list(ROOT.glob(path.rstrip("/"))), path
