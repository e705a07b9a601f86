"""Small parts that a model needs and torchtitan lacks. The recipe defines those that it uses."""

import re

_CLASSES = {
    "GeGLU": """\
class GeGLU(BinaryActivationFn):
    @dataclass(kw_only=True, slots=True)
    class Config(BinaryActivationFn.Config):
        approximate: str

    def __init__(self, config):
        self.approximate = config.approximate

    def _activation_fn(self, gate, up):
        return torch.nn.functional.gelu(gate, approximate=self.approximate) * up""",
    "LimitedSwiGLU": """\
class LimitedSwiGLU(BinaryActivationFn):
    @dataclass(kw_only=True, slots=True)
    class Config(BinaryActivationFn.Config):
        limit: float

    def __init__(self, config):
        self.limit = config.limit

    def _activation_fn(self, gate, up):
        return torch.nn.functional.silu(gate.clamp(max=self.limit)) * up.clamp(-self.limit, self.limit)""",
    "ScaledEmbedding": """\
class ScaledEmbedding(Embedding):
    @dataclass(kw_only=True, slots=True)
    class Config(Embedding.Config):
        scale: float

    def __init__(self, config):
        super().__init__(config)
        self.scale = config.scale

    def forward(self, input):
        return super().forward(input) * self.scale""",
}
_PARTIAL_ROPE = '''\
class Partial{kind}({kind}):
    """Rotates the first `dim` channels of each head, and multiplies them by `magnitude`."""

    @dataclass(kw_only=True, slots=True)
    class Config({kind}.Config):
        magnitude: float

    def forward(self, query, key, positions):
        width, magnitude = self.config.dim, self.config.magnitude
        turned_query, turned_key = super().forward(query[..., :width], key[..., :width], positions)
        return (
            torch.cat([turned_query * magnitude, query[..., width:]], dim=-1),
            torch.cat([turned_key * magnitude, key[..., width:]], dim=-1),
        )'''
_CLASSES |= {f"Partial{kind}": _PARTIAL_ROPE.format(kind=kind) for kind in ("ComplexRoPE", "CosSinRoPE")}


def classes_for(code: str) -> list[str]:
    return [text for name, text in _CLASSES.items() if re.search(rf"\b{name}\.Config", code)]
