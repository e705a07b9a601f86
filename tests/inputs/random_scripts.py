"""Seeded Bash scripts that always end, and that start nothing but three stubs.

`python probe.py --at N ...` records its words. `maybe N` succeeds or fails, and `mystery` prints, as the
test chooses; to the reader these two are programs like any other.
"""

import random

NAMES = ("A", "B", "C", "D")
NUMBERS = ("N", "M", "K")
ARRAYS = ("L", "R")
TEXTS = ("1", "2", "4", "8", "16", "7b", "70b", "llama-8b", "a.b.c", "x/y", "Full", "a,b", "08")
SIGNS = ("+", "-", "*", "+", "*", "<", ">=", "==", "&&", "||", "&", "|", "^")
FLAGS = ("--tp", "--pp", "--fp8", "--zero")


class Writer:
    def __init__(self, seed: int, *, with_doubts: bool) -> None:
        self.chance, self.with_doubts = random.Random(seed), with_doubts
        self.probes = self.counters = self.depth = self.loops = self.nesting = 0
        self.functions: list[str] = []
        self.in_function = False

    def pick(self, *options):
        """An option is a text in which each ‹name› is written by the method of that name."""
        text = self.chance.choice(options)
        self.nesting += 1
        first, *rest = text.split("‹")
        parts = (part.partition("›") for part in rest)
        written = first + "".join(getattr(self, name)() + after for name, _, after in parts)
        self.nesting -= 1
        return written

    def name(self):
        return self.pick(*NAMES, *NAMES, *NUMBERS)

    def var(self):
        return self.pick(*NAMES)

    def num(self):
        return self.pick(*NUMBERS)

    def array(self):
        return self.pick(*ARRAYS)

    def digit(self):
        return self.pick(*"01223")

    def text(self):
        return self.pick(*TEXTS)

    def flag(self):
        return self.pick(*FLAGS)

    def glob(self):
        return self.pick(
            "*b", "7*", "*.", ".*", "?", "[0-9]", "[!0-9]*", "*-", "b", '"*"', "$‹var›", "‹text›", "*"
        )

    def sum(self):
        if self.nesting > 9:
            return self.pick("‹num›", "‹digit›")
        return self.pick(
            *["‹num›", "$‹num›", "‹digit›", "8", "010", "0x10", "10#09", "${#‹array›[@]}"] * 3,
            *(f"‹sum› {sign} ‹sum›" for sign in SIGNS),
            "‹sum› / 2", "‹sum› % 3", "‹sum› / ‹num›", "(‹sum›)", "-‹num›", "!‹num›", "~‹num›",
            "2 ** ‹digit› ** 2", "‹sum› << ‹digit›", "‹sum› ? ‹sum› : ‹sum›", "‹num›++", "--‹num›",
            "(‹num› += ‹sum›)", "(‹num› = ‹sum›, ‹sum›)", "‹name›", "‹array›[‹digit›]",
        )  # fmt: skip

    def expansion(self):
        if self.nesting > 9:
            return self.pick("$‹name›", "${‹name›}")
        return self.pick(
            *["$‹name›", "${‹name›}"] * 6,
            *(f"${{‹name›{sign}‹word›}}" for sign in (":-", ":-", "-", ":=", "=", ":+", "+")),
            *(f"${{‹name›{sign}‹glob›}}" for sign in ("#", "##", "%", "%%")),
            *(f"${{‹name›{sign}‹glob›/‹digit›}}" for sign in ("/", "//", "/#", "/%")), "${‹var›//,/ }",
            "${#‹name›}", "${‹var›^^}", "${‹var›,,}", "${‹var›^}", "${‹var›:‹digit›}",
            "${‹var›:‹digit›:‹digit›}", "${‹var›: -1}", "${‹var›:0:-1}", "${!POINTER}", "${‹array›[‹digit›]}",
            "${‹array›[@]}", "${‹array›[*]}", "${#‹array›[@]}", "${‹array›[-1]}", "${‹array›[@]:1}",
            "$‹array›", "${!‹array›[@]}", "${‹array›[@]/‹digit›/x}", "${‹array›[@]:-‹text›}",
            "${SIZES[‹text›]}", "${SIZES[$‹var›]:-‹text›}", "$1", "$2", "${1:-‹text›}", "${3-‹text›}", "$#",
            "$@", "$*", "${@:2}", "$?", "${NEVER:-‹word›}", "$((‹sum›))", "$(( ‹sum› ))", "$[‹sum›]",
            "$(echo ‹word›)", "`echo $‹name›`", "$(‹var›=‹text›; echo $‹name›)", "$(expr $‹num› + 1)",
            "$(printf '%s-%d' ‹word› 3)", "$(seq ‹digit›)", "$(‹call›)",
            "$(case ‹word› in ‹glob›) echo 1;; *) echo 2;; esac)", "$(echo ‹text› | cat)",
            *(["$(mystery)"] * 3 if self.with_doubts else []),
        )  # fmt: skip

    def word(self):
        return self.pick(
            *["‹text›", "‹expansion›", '"‹expansion›"'] * 4, '""', "'$A ‹text›'", '"‹text› ‹text›"',
            '"‹flag› ‹digit›"', '" ‹flag›"', '"‹expansion› ‹flag› ‹digit›"', "‹text›‹expansion›",
            "‹expansion›‹expansion›", '"${‹var›}"x', "a\\ b", "\\$A", "$'a\\tb'", '"a\\"b"',
        )  # fmt: skip

    def words(self):
        count = self.chance.randrange(4)
        return " ".join(self.pick(*["‹word›"] * 12, "{1..3}", "x{a,b}") for _ in range(count))

    def test(self):
        plain = (
            '[ "$‹name›" = ‹word› ]', '[ "$‹name›" != ‹text› ]', "[ $‹num› -gt ‹digit› ]", '[ -z "$‹name›" ]',
            "[ -n $‹name› ]", '[ "$‹var›" = "*b" ]', 'test "$‹num›" -le 4 -a -n "$‹var›"', '[ ! "$‹var›" ]',
            "[[ $‹name› == ‹glob› ]]", "[[ ‹num› -eq ‹digit› ]]",
            "[[ -n $‹var› && ( $‹num› -lt 4 || ! $‹var› ) ]]", "[[ $‹name› =~ ^[0-9]+$ ]]",
            '[[ $‹var› =~ "b" ]]', "[[ -v ‹var› ]]", "(( ‹sum› ))", "true", "false", "[ $# -gt 1 ]", "‹call›",
            "! ‹test›", "‹test› && ‹test›", "‹test› || ‹test›",
        )  # fmt: skip
        return self.pick(*plain, *(["maybe ‹digit›"] * 14 if self.with_doubts else []))

    def call(self):
        return f"{self.pick(*self.functions)} {self.words()}" if self.functions else "true"

    def probe(self):
        self.probes += 1
        return f"python probe.py --at {self.probes} " + self.pick(
            "‹words› $‹name›", '"$‹name›" "${‹array›[@]}"'
        )

    def assignment(self):
        return self.pick(
            *["‹var›=‹word›"] * 4, "‹num›=$((‹sum›))", "‹num›=‹digit›", '‹var›+=" ‹flag› ‹digit›"',
            "‹name›+=‹digit›",
        )  # fmt: skip

    def leaving(self):
        in_loop = ["break", "continue", "break 2", "continue 2"] * 2 if self.loops else []
        return self.pick(
            *in_loop, *(["return", "return 1"] * 2 if self.in_function else []), "exit", ":", ":"
        )

    def simple(self):
        local = [
            "local ‹assignment›",
            "local ‹name›",
            "local ‹assignment› ‹assignment›",
            "local -a ‹array›=(‹words›)",
        ]
        return self.pick(
            *["‹assignment›"] * 8, *["‹probe›"] * 5, *["‹call›"] * 3,
            *(local * 3 if self.in_function else []), "‹assignment› ‹assignment›", "‹assignment› ‹probe›",
            "‹assignment› ‹call›", "‹assignment› true", "export ‹assignment›", "export ‹name›",
            "export -n ‹name›", "declare ‹assignment›", "unset ‹name›", "declare -g ‹assignment›",
            "declare -i ‹num›=‹digit›+1", "‹rare›", "‹array›=(‹words›)", "‹array›+=(‹words›)",
            "‹array›[‹digit›]=‹word›", "SIZES[‹text›]=‹word›", "POINTER=‹name›", "set -- ‹words›", "shift",
            ': "${‹name›:=‹text›}"', "(( ‹num› = ‹sum› ))", "((‹num›++))", 'let "‹num› = ‹sum›"',
            "echo ‹words›", "eval ‹var›=‹text›", "eval '‹var›=$‹name›'", 'eval "$POINTER=‹digit›"',
            'eval "‹var›=\\$$POINTER"', "read -r ‹var› ‹var› <<< ‹word›", "IFS=, read -ra ‹array› <<< ‹word›",
            "printf -v ‹var› %s ‹word›", "echo ‹text› | read ‹var›", "‹assignment› | true",
            "‹assignment› & wait", "‹test› && ‹leaving›", "‹child›", "source ./part.sh",
        )  # fmt: skip

    def rare(self):
        return self.pick(
            "readonly ‹assignment›", "shift 2", "unset '‹array›[‹digit›]'", "set -a", "declare -u ‹var›",
            "IFS=,", "IFS=' ,'", "unset IFS", "mapfile -t ‹array› <<< ‹word›",
            "declare -n ALIAS=‹var›; ALIAS=3", "‹assignment› eval '‹var›=$‹name›'",
            "‹assignment› export ‹name›", "‹assignment› $NEVER", 'export "‹var›=‹text›"',
            "command export ‹var›=‹text›", "‹array›=([0]=‹word› [1]=‹word›)",
        )  # fmt: skip

    def child(self):
        self.probes += 1
        probe = f"python probe.py --at {self.probes}"
        return self.pick(
            f"bash -c '‹var›=1; {probe} $‹name› ${{‹name›:-‹digit›}} $1' zero ‹text›",
            f"‹assignment› bash -c '{probe} ${{‹name›:-‹digit›}}'",
            f'bash -c "{probe} $‹num› \\$‹name›"',
            "‹assignment› bash ./part.sh ‹words›",
        )

    def block(self):
        self.depth += 1
        nesting, self.nesting = self.nesting, 0
        statements = [self.statement() for _ in range(self.chance.randint(1, 3))]
        self.depth, self.nesting = self.depth - 1, nesting
        return "".join(one + self.pick("\n", "\n", " # it's so\n", "; ") for one in statements)

    def body(self):
        self.loops += 1
        text = self.block()
        self.loops -= 1
        return text

    def statement(self):
        if self.depth > 2 or self.chance.random() < 0.65:
            return self.simple()
        self.counters += 1
        turn = f"T{self.counters}"
        return self.pick(
            "if ‹test›; then ‹block› fi", "if ‹test›; then ‹block› else ‹block› fi",
            "if ‹test›\nthen ‹block› elif ‹test›; then ‹block› else ‹block› fi", "‹test› && ‹assignment›",
            "‹test› && ‹assignment› || ‹assignment›", "‹test› || { ‹block› }", "( ‹block› )",
            "{ ‹block› } >/dev/null", "{ ‹block› } | cat",
            "case ‹word› in ‹glob›|‹glob›) ‹block› ‹ending› (‹glob›) ‹block› ‹ending› *) ‹block› esac",
            "for ‹name› in ‹words›; do ‹body› done", "for ‹var›; do ‹body› done",
            f"for (({turn} = 0; {turn} < ‹digit›; {turn}++)); do ‹body› done",
            f"{turn}=0; while (({turn}++ < 3)) && {{ ‹test›; }}; do ‹body› done",
            f"{turn}=0; until [ $(({turn} += 1)) -gt 2 ]; do ‹body› done",
            "while read -r ‹var›; do ‹body› done <<< ‹word›",
            "{ ‹var›=$(cat <<END\n‹flag› $‹name›\n  it's \\$A\nEND\n); }",
            "{ read -r -d '' ‹var› <<-'END'\n\t‹flag› $A\n\tEND\n}", "{ : <<END\n‹var›=9\nEND\n}",
        )  # fmt: skip

    def ending(self):
        return self.pick(";;", ";;", ";;", ";&", ";;&")

    def function(self):
        self.in_function = True
        name = f"step{len(self.functions)}"
        text = self.pick(
            f"{name}() {{ ‹block› }}", f"function {name} {{\n‹block› }}", f"{name} () ( ‹block› )"
        )
        self.in_function = False
        self.functions.append(name)
        return text


def scripts_of(seed: int, *, with_doubts: bool) -> tuple[str, str]:
    """A script, and the part.sh that it may source or run."""
    writer = Writer(seed, with_doubts=with_doubts)
    part = writer.pick('‹assignment›\n‹probe›\n[ -n "$‹var›" ] && return 2>/dev/null\n‹assignment›\n')
    lines = [
        *(f"{name}={writer.text()}" for name in NAMES if writer.chance.random() < 0.9),
        *(f"{name}={writer.digit()}" for name in NUMBERS),
        writer.pick("L=(‹text› ‹text›); R=(); POINTER=‹var›; declare -A SIZES=([7b]=1 [70b]=8)"),
        *(writer.function() for _ in range(writer.chance.randrange(3))),
        *(writer.statement() for _ in range(writer.chance.randint(2, 8))),
        *(f"python probe.py --at {name} ${name}" for name in (*NAMES, *NUMBERS)),
        'python probe.py --at L "${L[@]}"',
    ]
    return "\n\n".join(lines) + "\n", part
