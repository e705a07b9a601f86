"""An author's module gives the same answers in the page as it does in plain 64-bit Python."""

import pytest

from shardwise_site.output.builder import build
from shardwise_site.training import training_site

# Each would wrap at 32 bits when n is 100,000, or is something that widening could break.
CASES = """
(np.arange(n) ** 2).sum()
np.arange(1, n + 1).cumsum()[-1]
np.sum(range(n))
np.sum([n * 20_000] * 3)
np.prod([n, n, 3])
np.prod((n, n))
np.power(n, 3)
np.square(n)
np.dot([n, n], [n, 1])
np.outer([n], [n])
np.polyval([1, 0, 0], n)
np.poly1d([1, 0, 0])(n)
np.linalg.matrix_power([[n, 1], [1, 0]], 2)
np.multiply.reduce([n, n])
np.array([[n, 2]]) @ np.array([[n], [2]])
np.array([n * 1e6]).astype(int)
np.array([n * 1e6]).astype("int")
np.array([n * 1e6], dtype=np.int_)
np.full(2, n) * n
np.ones(2, int) * n * n
np.ones(n, bool).sum() * n
np.ones(2, bool) * n * n
np.count_nonzero(np.ones(n)) * n
np.argmax(np.arange(n)) ** 2
np.nonzero(np.ones(n))[0][-1] ** 2
[counts**2 for _, counts in [np.unique(np.ones(n), return_counts=True)]][0]
np.histogram(np.ones(n), 1)[0] ** 2
np.bincount(np.zeros(n, int)) ** 2
np.where([True, False], n, 0) * n
np.r_[n, 1] * n
np.mgrid[n : n + 2] * n
np.vectorize(lambda x: x + 1)([n]) * n
np.loadtxt([str(n)], dtype=int) * n
np.genfromtxt(["a,b", f"{n},0.5"], delimiter=",", names=True, dtype=None)["a"] * n
functools.reduce(np.multiply, [n, n])
list(map(prod, [[n, n]]))
counted(n) * n
cubed(n)
np.random.default_rng(n).integers(n, size=2) * n
np.random.RandomState(n).randint(n, size=2) * n
np.random.RandomState(n).binomial(20, 0.5)
np.array([n], np.int32) * n
np.array([n], dtype="uint32") * n
np.full(n, n, np.int32).sum()
np.float32(n).view(np.uint32).view(np.float32)
np.add(np.array([200], np.uint8), 100)
np.array([n], dtype=object) ** 5
np.array([n, 2**70]) ** 5
np.repeat(np.array([n, 1]), np.array([1, 2])) * n
np.zeros((2, 3, 4)).sum(axis=(0, 1)).shape
np.block([[1, 2], [3, n]])
np.where([True, False], "int", "i4")
(np.polynomial.Polynomial([1, 2]) * 2)(n)
isinstance(np.arange(2)[0], np.int64)
Pair(n).doubled()
np.argsort(np.arange(40) % 3 * 1.0)[:8]
os.listdir("data")
[path.name for path in Path("data").glob("*")]
""".strip().splitlines()
NAMES = ["10", "9", "a", "b", "c", "d"]
MODULE = (
    """from __future__ import annotations
import dataclasses, functools, os
from pathlib import Path
from typing import ClassVar
import numpy as np
from numpy import prod
from helper import cubed

class Base:
    def doubled(self):
        return 2 * self.size

@dataclasses.dataclass
class Pair(Base):
    count: ClassVar[int] = 2
    size: int

    def doubled(self):
        match self.size:
            case np.inf:
                return 0
        return super().doubled()

def counted(n):
    total = n
    total += np.ones(2, bool)
    return total

def case(index, n):
    return str(np.asarray(CASES[index](n)).tolist())
"""
    + f"CASES = [{', '.join(f'lambda n: {case}' for case in CASES)}]\n"
)
HELPER = "import numpy\ndef cubed(n): return numpy.array([n]) ** 3\n"
PAGE = """---
subject: model.py
packages: [numpy]
files: [data]
variables: {n: {default: 100000, min: 1000, max: 100000, step: 1000}}
---
{slider}`n`

""" + "\n\n".join(f"{{text}}`case({index}, n)`" for index in range(len(CASES)))
KNOWN = {
    "(np.arange(n) ** 2).sum()": str(99_999 * 100_000 * 199_999 // 6),
    "np.power(n, 3)": str(10**15),
    "np.array([n], np.int32) * n": str([10**10 % 2**32]),
    'os.listdir("data")': str(NAMES),
}


@pytest.fixture(scope="module")
def site(web, web_root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("agreement")
    (folder / "data").mkdir()
    files = {"index.md": PAGE, "model.py": MODULE, "helper.py": HELPER}
    for name, text in (files | {f"data/{name}": "" for name in NAMES}).items():
        (folder / name).write_text(text, encoding="utf-8")
    build(folder, training_site, web_root / "agreement", strict=True)
    return f"{web}agreement/"


def answers(reader):
    return {case: reader.out(f"case({index}, n)").text_content() for index, case in enumerate(CASES)}


def test_the_page_repeats_what_the_build_worked_out(open_reader, site):
    built = answers(open_reader(site, wait=False, java_script_enabled=False))
    assert {case: built[case] for case in KNOWN} == KNOWN
    # It opens in another state, so that the page's own Python has to give every answer anew.
    live = open_reader(f"{site}#n=1000")
    live.shows(f"case({CASES.index('np.power(n, 3)')}, n)", str(10**9))
    live.visit("n=100000")
    live.shows(f"case({CASES.index('np.power(n, 3)')}, n)", str(10**15))
    assert answers(live) == built
