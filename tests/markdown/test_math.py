"""Dollar signs, and LaTeX as people write it for other tools."""

import pytest


@pytest.mark.parametrize(
    "prose",
    [
        "It is $2 an hour, so the best FLOPs/$ wins.",
        "Prices ($/hour) and totals ($) differ.",
        "From $5 to $10, or $1M–$2M, or 5 $ to 6 $, or 5$ to 6$.",
        "$100/year (in US$).",
        "$2 pro Stunde, also 48$ am Tag",
        "$3 hourly; CA$ only",
        "In $, not k$.",
        "Cost [$] and rate [$/h]",
        "$2.50/hr, so tokens-per-$ is low",
        "Set $HOME/$USER, $PATH:$HOME and ${AB}/${CD}.",
        "每小时$2，算力/$最高",
        "Rated $$$",
        "$1M ARR, 3M$",
        "At $2.5k MRR, CAC 40k$ hurts",
    ],
)
def test_prose_between_dollar_signs_stays_as_written(read, prose):
    outcome = read(prose)
    assert (outcome.text, outcome.warnings) == (prose, [])


@pytest.mark.parametrize(
    ("markdown", "seen"),
    [
        ("$2B$ $[0, 1)$ $n$th $(batch, seq)$ $4 bsh$ $-x$", "⟦2B⟧ ⟦[0,1)⟧ ⟦n⟧th ⟦(batch,seq)⟧ ⟦4bsh⟧ ⟦−x⟧"),
        ("$n log n$ $in + out$ $a$$b$ $/$", "⟦nlogn⟧ ⟦in+out⟧ ⟦a⟧⟦b⟧ ⟦/⟧"),
        ("$-inf$ __$MFU$__", "⟦−inf⟧ ⟦MFU⟧"),
        ("$$\nx\n$$ (eq:one)\n\n$$y$$ (2)\n\n```{math}\n:label: a\nz\n```", "⟦x⟧⟦y(2)⟧⟦z⟧"),
        ("$2 ($x$ each)", "$2 (⟦x⟧ each)"),
        ("$2 for {live}`DP` chips, in k$", "$2 for 512 chips, in k$"),
        ("$5 and `a$b`", "$5 and a$b"),
        (r"\$x\$", "$x$"),
        (r"2$\times$ 10$^3$ $ x^2 $ $`y`$", "2⟦×⟧ 10⟦3⟧ ⟦x2⟧ ⟦y⟧"),
        ("Also $$x^2$$ here.", "Also ⟦x2⟧ here."),
        (r"\(x^2\), but \[1\], \[TODO\] and item\(s\)", "⟦x2⟧, but [1], [TODO] and item(s)"),
        (r"$50% + \text{5\% a\_b}$", "⟦50%+5% a_b⟧"),
        (r"$$\text{if $x$ {is} DP}$$", "⟦if x is DP⟧"),
        (r"$\textbf{DP} \mathbf{ab} \mathbb{RN}$", "⟦DP𝐚𝐛ℝℕ⟧"),
        (r"$\bigl\lfloor x \Big\}$", "⟦⌊x}⟧"),
        ("$$\\newcommand{\\half}[1]{#1/2}$$\n\n$\\half{x}$", "⟦x/2⟧"),
    ],
)
def test_math_and_text_each_come_out_as_meant(read, markdown, seen):
    outcome = read(markdown)
    assert (outcome.text, outcome.warnings) == (seen, [])


@pytest.mark.parametrize(
    "markdown",
    [
        "Before\n$$\na\n- b\n$$\nafter",
        "Before\n$$a-b$$\nafter",
        "Before $$\na-b\n$$ after",
        "Before\n\n$$a\n-b$$ after",
        "Before\n\\[\na-b\n\\]\nafter",
        "Before \\[ a-b^{} \\] after",
        "Before\n\\begin{equation}\na-b \\label{one}\n\\end{equation}\nafter",
        "Before\n```math\na-b\n```\nafter",
        "> Before\n> $$\n> a-b\n> $$\n> after",
    ],
)
def test_a_displayed_equation_may_touch_the_text_around_it(read, markdown):
    outcome = read(markdown)
    assert (outcome.text.replace(" ", ""), outcome.warnings) == ("Before⟦a−b⟧after", [])
    assert '</p>\n<div class="equation">' in outcome.html


@pytest.mark.parametrize(
    ("latex", "seen"),
    [
        (r"\begin{aligned} a &= b \\ c &= d \end{aligned}", "a¦=b⏎c¦=d"),
        (r"\begin{aligned} {c} &= b \qquad e \\[2pt] &= d \end{aligned}", "c¦=be⏎¦=d"),
        (r"\begin{alignat*}{2} [a] &= b \end{alignat*}", "[a]¦=b"),
        (r"\begin{equation}\begin{split} a &= b \\ &= d \end{split}\end{equation}", "a¦=b⏎¦=d"),
        (r"\begin{eqnarray} a &=& b \end{eqnarray}", "a¦=¦b"),
        (r"\begin{gather} a \\ b \end{gather}", "a⏎b"),
        (r"\begin{dcases} a & b \\ c & \end{dcases}", "{a¦b⏎c¦"),
        (r"\begin{array}{@{}r|l} a & b \end{array}", "a¦b"),
        (r"a &= b \\ c &= d", "a¦=b⏎c¦=d"),
        (r"\frac{a \qquad b}{c}", "abc"),
    ],
)
def test_rows_and_columns_are_kept(read, latex, seen):
    assert read(f"$${latex}$$").text == f"⟦{seen}⟧"


@pytest.mark.parametrize(
    ("latex", "markup"),
    [
        (r"\overline{ab}", '<mrow class="overline">'),
        (r"\cancel{a}", '<mrow class="struck">'),
        (r"\boxed{a}", '<mrow class="boxed">'),
        (r"\log x", '<mi>log</mi><mspace width="0.167em">'),
        (r"\begin{pmatrix} a \end{pmatrix}", 'stretchy="true" fence="true" form="prefix">('),
        (r"\begin{array}{r|l} a & b \end{array}", '<mtd columnalign="left" data-rule="solid">'),
    ],
)
def test_what_chromium_would_leave_out_is_drawn_another_way(read, latex, markup):
    assert markup in read(f"$${latex}$$").html


@pytest.mark.parametrize(
    ("markdown", "cause"),
    [
        (r"$$\begin{tikzcd} a \end{tikzcd}$$", "environment “tikzcd” cannot be set"),
        (r"$$\begin{matrix} a \end{pmatrix}$$", r"does not match \begin{matrix}"),
        (r"$$\begin{aligned} a$$", r"has no \end{aligned}"),
        (r"$\mathfoo{x}$", r"unknown LaTeX command “\mathfoo”"),
        (r"$\text{a \foo}$", r"unknown LaTeX command “\foo”"),
        (r"$\frac{a}$", "lacks an argument"),
        ("$$\nx\n\nThe text goes on.\n\n$$\ny\n$$", "is not closed"),
    ],
)
def test_what_cannot_be_set_stops_at_its_line(read, markdown, cause):
    error = read(f"One `two\nthree`\n{markdown}").error
    assert error.startswith("a.md:3: ") and cause in error


@pytest.mark.parametrize(
    ("markdown", "cause"),
    [
        ("$batch size$", "drops the spaces"),
        ("$x_i for all i$", "drops the spaces"),
        ("$$\nx", "this $$ is shown as typed"),
        (r"$\frac{a}{b$", "do not pair up"),
        ("$a % b$", "starts a comment"),
        ("$R&D$", "outside an environment"),
        (r"so \frac{a}{b}", "between $ signs"),
        (r"so \(x\)", "between $ signs"),
        ("\\begin{itemize}\n\\item a\n\\end{itemize}", "cannot be set as math"),
    ],
)
def test_doubtful_math_builds_with_a_warning(read, markdown, cause):
    outcome = read(f"One\n{markdown}")
    (warning,) = outcome.warnings
    assert warning.startswith("a.md:2: ") and cause in warning and not outcome.error
