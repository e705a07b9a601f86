"""The modules of Transformers, PEFT, bitsandbytes and Liger, as the operators that each puts on the tape."""

from typing import NamedTuple

from shardwise.frameworks.common.number_formats import BF16, FP32
from shardwise.frameworks.transformers.execution.tape import Node, Tape, Tensor
from shardwise.frameworks.transformers.features import EAGER, MASKED, MATH, Formats

# Llama's RMSNorm returns to its input's format before the gain, and Gemma's after it.
RMS, FP32_GAIN, LAYER_NORM = "rms", "fp32 gain", "layer norm"
# The delta rule of flash-linear-attention, in bytes for each of a token's values over all heads. It saves the
# values, the normalized queries and keys, and each chunk's triangular matrix. Going backward it remakes the
# state before each chunk, and has a gradient for that and for each of its tensors.
_DELTA_RULE_SAVES, _DELTA_RULE_SCRATCH = 2 + 2 + 1, 24


class LayerVariant(NamedTuple):
    """All that sets one way of running a layer apart from another."""

    formats: Formats
    norm: str
    trains_all: bool
    rank: int
    dropout: bool
    bits: int
    liger: bool
    fused_lora: bool
    fused_linears: bool  # one module has q, k and v, and another has gate and up
    attention: str
    sinks: bool
    repeats_keys: bool  # the kernel is given a copy of the keys and values for each query head


class Linear(NamedTuple):
    """A Linear module on one GPU."""

    outputs: float  # for each token
    weights: float
    packed: bool = False
    adapter: float = 0.0  # the weights of its A and B
    copies: int = 1  # the experts that each token visits
    at_once: float = 1.0  # the share of its weights that one call uses
    fused: bool = False  # one of Axolotl's kernels runs it and its adapter


class TapedModules:
    def __init__(self, kernels: LayerVariant) -> None:
        self.kernels, self.formats, self.tape = kernels, kernels.formats, Tape()
        # LLM.int8 keeps its input on the autograd context, where no checkpoint frees it.
        self.pinned: dict[Tensor, None] = {}
        self._lows: dict[Tensor, Tensor] = {}  # the output of the last A that read each tensor
        self._dropped: dict[Tensor, Tensor] = {}  # each tensor after the dropout of a fused kernel
        self._remade: set[Tensor] = set()

    def _op(self, width: float, size: float, *inputs: Tensor, saves: tuple[Tensor, ...] = ()) -> Tensor:
        return self.tape.record(Node(Tensor(width, size), inputs, saves))

    def cast(self, x: Tensor, size: float) -> Tensor:
        return x if x.size == size else self._op(x.width, size, x)

    def autocast(self, x: Tensor) -> Tensor:
        return self.cast(x, BF16) if self.formats.autocast else x

    def add(self, *terms: Tensor, holds: tuple[Tensor, ...] = ()) -> Tensor:
        total = Tensor(terms[0].width, max(term.size for term in terms))
        return self.tape.record(Node(total, terms, holds=holds, passes=True))

    def function(self, width: float, *inputs: Tensor) -> Tensor:
        """Any whose backward pass needs its inputs."""
        return self._op(width, max(x.size for x in inputs), *inputs, saves=inputs)

    def copy(self, width: float, x: Tensor) -> Tensor:
        return self._op(width, x.size, x)

    def view(self, x: Tensor, others: float) -> Tensor:
        """Of a wider tensor, whose other elements stay as long as it does."""
        return self._op(x.width, x.size, x, saves=(Tensor(others, x.size),))

    def norm(self, x: Tensor) -> Tensor:
        kind, trains, width = self.kernels.norm, self.kernels.trains_all, x.width
        if kind == LAYER_NORM:
            return self.function(width, self.cast(x, FP32) if self.formats.autocast else x)
        if self.kernels.liger:
            return self.tape.record(Node(Tensor(width, x.size), (x,), (x,), passes=True))
        wide = self.cast(x, FP32)
        # The square and the product each save it. Going backward each makes a gradient, and a temporary.
        scratch = (Tensor(width, 3 * FP32),)
        scaled = self.tape.record(Node(Tensor(width, FP32), (wide,), (wide, wide), (x,), scratch))
        if kind == RMS:
            scaled = self.cast(scaled, x.size)
        gained = self._op(
            width, max(scaled.size, self.formats.norms), scaled, saves=(scaled,) if trains else ()
        )
        return gained if kind == RMS else self.cast(gained, x.size)

    def _matmul(
        self,
        x: Tensor,
        outputs: float,
        weights: float,
        size: int,
        trains: bool,
        holds: tuple[Tensor, ...] = (),
    ) -> Tensor:
        given = self.autocast(x)
        saves = [given] if trains else []
        if self.formats.autocast and size == FP32:
            saves.append(Tensor(weights, BF16, is_weights=True))
        scratch = saves[1:]  # the gradient of autocast's copy
        node = Node(
            Tensor(outputs, given.size), (given,), saves, (x, *holds), scratch, weights if trains else 0
        )
        return self.tape.record(node)

    def _quantized(self, x: Tensor, matrix: Linear) -> Tensor:
        """Each direction unpacks the whole matrix. The result has the format of the input."""
        weights = matrix.at_once * matrix.weights
        if self.kernels.bits == 8:
            self.pinned[x] = None
            sums = Tensor(matrix.outputs, FP32 + BF16)
            unpacked = Tensor(weights, x.size, is_weights=True)
            return self.tape.record(Node(Tensor(matrix.outputs, x.size), (x,), (x,), (sums,), (unpacked,)))
        given, unpacked = self.cast(x, BF16), Tensor(weights, BF16, is_weights=True)
        node = Node(Tensor(matrix.outputs, BF16), (given,), (), (unpacked,), (unpacked,))
        return self.cast(self.tape.record(node), x.size)

    def _adapted(self, x: Tensor, base: Tensor, matrix: Linear) -> Tensor:
        kernels, size = self.kernels, self.formats.adapters
        holds: tuple[Tensor, ...] = (x,)
        if not (kernels.fused_linears and x in self._lows):
            # Beside a quantized matrix, PEFT leaves the input's format to autocast.
            given = cast = x if matrix.packed and self.formats.autocast else self.cast(x, size)
            if kernels.dropout:
                given = self._op(x.width, cast.size, cast, saves=(Tensor(x.width, 1),))
            holds = (x, cast)
            self._lows[x] = self._matmul(
                given, matrix.copies * kernels.rank, matrix.adapter / 2, size, True, holds
            )
        scaled = self.copy(
            base.width, self._matmul(self._lows[x], base.width, matrix.adapter / 2, size, True, holds)
        )
        return self.cast(self.add(base, scaled, holds=holds), base.size)

    def _fused(self, x: Tensor, matrix: Linear) -> Tensor:
        """Matrices that read one tensor share its dropout. The MLP's last has none, and remakes its input."""
        inputs: tuple[Tensor, ...] = (x,)
        is_remade = x in self._remade
        if self.kernels.dropout and not is_remade:
            if x not in self._dropped:
                self._dropped[x] = self._op(x.width, x.size, x, saves=(Tensor(x.width, 1),))
            inputs = (x, self._dropped[x])
        copies = Tensor(matrix.adapter, BF16 if self.formats.adapters == FP32 else 0, is_weights=True)
        unpacked = (Tensor(matrix.weights, BF16, is_weights=True),) if matrix.packed else ()
        saves = (copies,) if is_remade else (*inputs, copies)
        output = Tensor(matrix.outputs, BF16 if self.formats.autocast else x.size)
        return self.tape.record(Node(output, inputs, saves, unpacked, unpacked, matrix.adapter))

    def remade(self, x: Tensor) -> Tensor:
        """For the output of a gate, where the kernel that reads it makes it again going backward."""
        self._remade.add(x)
        return x

    def linear(self, x: Tensor, matrix: Linear) -> Tensor:
        if matrix.fused:
            return self._fused(x, matrix)
        if matrix.packed:
            base = self._quantized(x, matrix)
        else:
            base = self._matmul(
                x, matrix.outputs, matrix.weights, self.formats.matrices, self.kernels.trains_all
            )
        return self._adapted(x, base, matrix) if matrix.adapter else base

    def grouped(self, x: Tensor, matrix: Linear) -> Tensor:
        """All the experts' matmuls at once, which autocast leaves alone. PEFT merges its adapters first."""
        size = BF16 if matrix.packed else self.formats.matrices
        given, whole = self.cast(x, size), Tensor(matrix.weights, size, is_weights=True)
        saves = [given] if self.kernels.trains_all or matrix.adapter else []
        if matrix.adapter or matrix.packed:
            saves.append(whole)
        scratch = (Tensor(matrix.weights, size, is_weights=True),) if matrix.adapter else ()
        trained = matrix.weights if self.kernels.trains_all else matrix.adapter
        return self.tape.record(Node(Tensor(matrix.outputs, size), (given,), saves, (), scratch, trained))

    def halves(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Two views, whose gradients are joined going backward. They stand for the tensor from here on."""
        node = self.tape.nodes.pop()
        first, second = (Tensor(x.width / 2, x.size) for _ in range(2))
        self.tape.record(
            node._replace(output=first, holds=(*node.holds, second), scratch=(*node.scratch, second))
        )
        self.tape.record(Node(second, (first,), scratch=(Tensor(x.width / 2, x.size),)))
        return first, second

    def gate(self, gate: Tensor, up: Tensor, fused: bool) -> Tensor:
        if fused:
            # Its backward pass writes the gradients over the two saved tensors.
            return self.tape.record(Node(Tensor(gate.width, gate.size), (gate, up), (gate, up), passes=True))
        return self.function(gate.width, self.function(gate.width, gate), up)

    def clamped_gate(self, gate: Tensor, up: Tensor) -> Tensor:
        """That of gpt-oss."""
        width = gate.width
        gate, up = self.function(width, gate), self.function(width, up)
        return self.function(width, self.function(width, gate, self.copy(width, gate)), self.copy(width, up))

    def weighted_sum(self, width: float, rows: Tensor, weights: Tensor) -> Tensor:
        products = (Tensor(rows.width, rows.size),)
        return self.tape.record(Node(Tensor(width, rows.size), (rows, weights), (rows,), (), products))

    def rotated(self, x: Tensor) -> Tensor:
        """The tables have the residual stream's format. Two products and their sum are alive at once."""
        if self.kernels.liger:
            return x
        size = max(x.size, self.formats.tables)
        products = (Tensor(x.width, 2 * size),)
        return self.tape.record(Node(Tensor(x.width, size), (x,), (), products, products))

    def _scores(self, query: Tensor, key: Tensor, value: Tensor, scores: float, width: float) -> Tensor:
        """Attention written out. Its softmax is taken in fp32, unless sinks are joined to the scores."""
        raw = self.copy(scores, self.function(scores, query, key))
        wide = self.copy(scores, raw) if self.kernels.sinks else self.cast(raw, FP32)
        softmax = Tensor(scores, wide.size)
        self.tape.record(Node(softmax, (wide,), (softmax,), (raw,)))
        return self.copy(width, self.function(width, self.cast(softmax, value.size), value))

    def attention(
        self, query: Tensor, key: Tensor, value: Tensor, heads: float, width: float, keys: int
    ) -> Tensor:
        """`width` is the output's, and `keys` is how many a token could see."""
        kind = self.kernels.attention
        if key.width < query.width and (kind in (EAGER, MASKED, MATH) or self.kernels.repeats_keys):
            key, value = self.copy(query.width, key), self.copy(width, value)
        if kind == MATH:
            query, key, value = (self.cast(x, FP32) for x in (query, key, value))
            return self.cast(self._scores(query, key, value, heads * keys, width), self.formats.matmuls)
        query, key, value = (self.cast(x, self.formats.matmuls) for x in (query, key, value))
        if kind == EAGER:
            return self._scores(query, key, value, heads * keys, width)
        output = Tensor(width, query.size)
        mask = (Tensor(keys, query.size),) if kind == MASKED else ()
        saves = (query, key, value, output, Tensor(heads, FP32), *mask)
        return self.tape.record(Node(output, (query, key, value), saves))

    def delta_rule(self, width: float, *inputs: Tensor) -> Tensor:
        saved, scratch = Tensor(width, _DELTA_RULE_SAVES), Tensor(width, _DELTA_RULE_SCRATCH)
        return self.tape.record(Node(Tensor(width, inputs[0].size), inputs, (*inputs, saved), (), (scratch,)))

    def gated_norm(self, x: Tensor, gate: Tensor) -> Tensor:
        activated = self.function(gate.width, self.cast(gate, FP32))
        return self.cast(self.function(x.width, self.norm(x), activated), x.size)
