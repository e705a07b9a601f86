"""Remakes site_templates/fonts/ and site_templates/css/fonts.css from the fonts' released files.

    pip install fonttools brotli
    python tools/subset_fonts.py FOLDER

FOLDER keeps the originals. Those that it lacks are fetched with npm and, on Debian, with apt-get; STIX Two
Math comes in a package of about 500 MB. The subsets get new names, since the Open Font License reserves some
of the old ones for unmodified fonts.
"""

import argparse
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from fontTools import subset
from fontTools.ttLib import TTFont

from shardwise_site.output.assets import ACCENTED, without_accents

TEMPLATES = Path(__file__).resolve().parents[1] / "site_templates"


def span(first: str, last: str) -> str:
    return "".join(map(chr, range(ord(first), ord(last) + 1)))


ASCII = span(" ", "~")
GREEK = span("Α", "Ω") + span("α", "ω")
SPACES = "\u00a0\u2009\u202f"
TEXT = ASCII + span("¡", "ÿ") + GREEK + SPACES + "ŒœŁłŠšŽžČčı‐‑–—‘’“”†‡•…′″‹›€−≈≤≥≠√∞→←⁰⁴⁵⁶⁷⁸⁹⁻"
INTERFACE = TEXT + "↔↑↓↺✓✕✗▶◀▲▼▸▾●○"
MATH_ITALIC = span("𝐴", "𝑧") + "ℎ" + span("𝛼", "𝜕") + "𝜖𝜙𝛤𝛥𝛩𝛬𝛱𝛴𝛷𝛹𝛺"
OPERATORS = "±×÷·−∗∘∙⋅∕√∝∞∂∇∑∏∫≈≃∼≠≡≤≥≪≫≲≳∈∉⊂⊆∩∪∣∥⊕⊗→←↔⇒⇔⟹⟺⌈⌉⌊⌋⟨⟩‖′″…⋯¯ˆ˜‾⏞⏟"
INVISIBLE = "\u0302\u0303\u0304\u0305\u2061\u2062\u2063"
MATH = ASCII + SPACES + "µμΓΔΘΛΠΣΦΨΩℓℝ" + MATH_ITALIC + OPERATORS + INVISIBLE


@dataclass(frozen=True)
class FontPackage:
    registry: str
    name: str

    def extract(self, wanted: str, folder: Path) -> Path:
        """The file of this name, from `folder` if it is there."""
        if (folder / wanted).exists():
            return folder / wanted
        if self.registry == "npm":
            command, stem = ["npm", "pack", "--silent", self.name], self.name.replace("@", "-")
        else:
            command, stem = ["apt-get", "download", self.name], f"{self.name}_"
        if not any(folder.glob(f"{stem}*.[td][ge][zb]")):
            subprocess.run(command, cwd=folder, check=True)
        download = next(folder.glob(f"{stem}*.[td][ge][zb]"))
        with tempfile.TemporaryFile(dir=folder) as unwrapped:
            if self.registry == "npm":
                unwrapped.write(download.read_bytes())
            else:
                subprocess.run(["dpkg-deb", "--fsys-tarfile", download], stdout=unwrapped, check=True)
            unwrapped.seek(0)
            with tarfile.open(fileobj=unwrapped) as archive:
                member = next(
                    entry for entry in archive if entry.isfile() and Path(entry.name).name == wanted
                )
                (folder / wanted).write_bytes(archive.extractfile(member).read())
        return folder / wanted


SOURCE_SERIF = FontPackage("npm", "source-serif@4.5.1")
INTER = FontPackage("debian", "fonts-inter")
STIX = FontPackage("debian", "texlive-fonts-extra")


@dataclass(frozen=True)
class Face:
    family: str
    style: str
    package: FontPackage
    original: str
    characters: str
    features: str

    @property
    def file(self) -> str:
        return f"{self.family} {self.style}".lower().replace(" ", "-") + ".woff2"


def _serif(style: str, original: str) -> Face:
    original = f"SourceSerif4-{original}.otf"
    return Face("Shardwise Serif", style, SOURCE_SERIF, original, TEXT, "kern liga tnum pnum")


def _sans(style: str, original: str) -> Face:
    return Face("Shardwise Sans", style, INTER, f"Inter-{original}.otf", INTERFACE, "kern tnum")


FACES = (
    _serif("Regular", "Regular"),
    _serif("Italic", "It"),
    _serif("Semibold", "Semibold"),
    _sans("Regular", "Regular"),
    _sans("Semibold", "SemiBold"),
    Face("Shardwise Math", "Regular", STIX, "STIXTwoMath-Regular.otf", MATH, "kern"),
)


def rename(font: TTFont, face: Face) -> None:
    full, postscript = f"{face.family} {face.style}", f"{face.family.replace(' ', '')}-{face.style}"
    for number, name in {1: face.family, 2: face.style, 3: postscript, 4: full, 6: postscript}.items():
        font["name"].setName(name, number, 3, 1, 0x409)
    if "CFF " in font:
        outlines = font["CFF "].cff
        outlines.fontNames = [postscript]
        outlines[0].FullName, outlines[0].FamilyName = full, face.family


def use_script_forms_of_primes(font: TTFont) -> None:
    """A prime stands in a superscript, where it needs its script form, and Chromium never asks for that."""
    table = font["GSUB"].table
    feature = next(
        record.Feature for record in table.FeatureList.FeatureRecord if record.FeatureTag == "ssty"
    )
    lookup = table.LookupList.Lookup[feature.LookupListIndex[0]].SubTable[0]
    script_forms = getattr(lookup, "ExtSubTable", lookup).alternates
    primes = {ord(prime): script_forms[font.getBestCmap()[ord(prime)]][0] for prime in "′″"}
    for characters in font["cmap"].tables:
        if characters.isUnicode() and characters.cmap:
            characters.cmap.update(primes)


def encode_superscript_minus(font: TTFont) -> None:
    """Source Serif draws the sign of 10⁻³ but gives it no code point."""
    for table in font["cmap"].tables:
        if table.isUnicode() and "endash.sups" in font.getGlyphOrder():
            table.cmap.setdefault(ord("⁻"), "endash.sups")


def write_subset(original: Path, face: Face) -> TTFont:
    font = TTFont(original, recalcTimestamp=False)
    if "MATH" in font:
        use_script_forms_of_primes(font)
    else:
        encode_superscript_minus(font)
    copyright_version_trademark_licence = [0, 5, 7, 13, 14]
    options = subset.Options(
        layout_features=face.features.split(),
        name_IDs=copyright_version_trademark_licence,
        hinting=False,
        desubroutinize=True,
    )
    subsetter = subset.Subsetter(options)
    subsetter.populate(text=face.characters)
    subsetter.subset(font)
    rename(font, face)
    font.flavor = "woff2"
    font.save(TEMPLATES / "fonts" / face.file)
    return font


def write_without_accents(face: Face) -> None:
    """What a hosted page carries in its first view. It fetches the whole face only for an accented letter."""
    font = TTFont(TEMPLATES / "fonts" / face.file, recalcTimestamp=False)
    options = subset.Options(layout_features=["*"], name_IDs=["*"], hinting=False, desubroutinize=True)
    subsetter = subset.Subsetter(options)
    accented = set(subset.parse_unicodes(ACCENTED))
    subsetter.populate(unicodes=font.getBestCmap().keys() - accented)
    subsetter.subset(font)
    font.save(TEMPLATES / without_accents(f"fonts/{face.file}"))


def rule(face: Face) -> str:
    lines = [
        f'font-family: "{face.family}"',
        f"font-style: {'italic' if face.style == 'Italic' else 'normal'}",
        f"font-weight: {'600 700' if face.style == 'Semibold' else '400'}",
        "font-display: swap",
        f'src: url("../fonts/{face.file}") format("woff2")',
    ]
    return "@font-face {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


HEADER = """/* Written by tools/subset_fonts.py. */
:root {
  --font-serif: "Shardwise Serif", serif;
  --font-sans: "Shardwise Sans", sans-serif;
  --font-math: "Shardwise Math", math;
}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    rules = [HEADER]
    for face in FACES:
        font = write_subset(face.package.extract(face.original, folder), face)
        if "MATH" not in font:
            write_without_accents(face)
        rules.append(rule(face))
        size_kb = (TEMPLATES / "fonts" / face.file).stat().st_size / 1000
        lacking = "".join(c for c in face.characters if ord(c) not in font.getBestCmap() and c.isprintable())
        print(f"{face.file}: {size_kb:.1f} kB; the original lacks: {lacking or 'nothing'}")
    (TEMPLATES / "css" / "fonts.css").write_text("\n".join(rules), encoding="utf-8")


if __name__ == "__main__":
    main()
