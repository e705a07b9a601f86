"""The built-in variables. Their names are the same in Markdown, links and `--set`."""

from shardwise.catalog.hardware_presets import HARDWARE_GROUPS, HARDWARE_NAMES
from shardwise.catalog.model_presets import MODELS
from shardwise.explorable.variable import Variable, binary_stops, decimal_stops, even_stops


def _count(name: str, label: str, meaning: str, default: float | None, high: float, stops: tuple[float, ...],
           unit: str = "number") -> Variable:  # fmt: skip
    return Variable(name, label, meaning, default, unit, high=high, stops=stops)


def _rate(name: str, label: str, meaning: str, unit: str, low: float, high: float) -> Variable:
    return Variable(name, label, meaning, None, unit, low, high, False, decimal_stops(low * 100, high / 100))


def _share(name: str, label: str, meaning: str, default: float | None = None) -> Variable:
    return Variable(name, label, meaning, default, "percent", 0.01, 1, False, even_stops(0.05, 1, 0.01))


def _choice(name: str, label: str, meaning: str, default: str, choices: dict[str, str]) -> Variable:
    return Variable(name, label, meaning, default, choices=choices)


_WIDTHS = binary_stops(256, 262_144, 1.25, 1.5, 1.75)

# fmt: off
_ALL = (
    _choice("model", "model", "The model preset, which supplies D, F, L, E, k and shared.", "llama-3-70b",
            {key: model.name for key, model in MODELS.items()}),
    Variable("hardware", "hardware", "The hardware preset, which supplies rates, HBM and domain.", "tpu-v5p",
             choices=HARDWARE_NAMES, groups=HARDWARE_GROUPS),
    _choice("numbers", "numbers", "Spec-sheet rates, or those rates times the measured factors.", "spec",
            {"spec": "spec", "measured": "measured"}),
    _count("D", "hidden dimension", "The width of the residual stream.", None, 2**20, _WIDTHS),
    _count("F", "feed-forward dimension", "The width of the MLP, or of one expert.", None, 2**22, _WIDTHS),
    _count("L", "layers", "The number of layers.", None, 1024, even_stops(1, 256)),
    _count("E", "experts held", "The experts in a layer, shared ones included; 1 in a dense model.", None,
           16_384, binary_stops(1, 4096, 1.5)),
    _count("k", "experts used", "The experts that a token uses, shared ones included.", None, 256,
           even_stops(1, 64)),
    Variable("shared", "shared experts", "The experts that every token uses.", low=0, high=64,
             stops=even_stops(0, 8)),
    _count("B", "batch in tokens", "The tokens in one step's batch, over all chips.", 2e6, 1e11,
           decimal_stops(1e3, 1e9), "tokens"),
    _count("B_crit", "critical batch size", "The batch at which a run takes twice its fewest steps and twice "
           "its fewest tokens.", 8e6, 1e11, decimal_stops(1e5, 1e9), "tokens"),
    Variable("T", "sequence length", "The tokens in one sequence.", 8192, "tokens", high=2**27,
             stops=binary_stops(128, 2**24, 1.5), is_length=True),
    _count("tokens", "training tokens", "The tokens in the whole run.", 15e12, 1e16, decimal_stops(1e9, 1e15),
           "tokens"),
    _rate("C", "compute rate", "One chip's dense bf16 FLOP/s.", "flops/s", 1e11, 1e19),
    _rate("W_ici", "fast link bandwidth", "One torus axis in both directions, or one GPU's fast egress.",
          "bytes/s", 1e8, 1e15),
    _rate("W_dcn", "scale-out bandwidth", "One chip's share of the network between pods or nodes.", "bytes/s",
          1e6, 1e14),
    _rate("HBM", "memory per chip", "One chip's high-bandwidth memory.", "bytes", 4e7, 1e14),
    _count("domain", "chips per pod or node", "The chips that share the fast link.", None, 2**20,
           tuple(sorted({*binary_stops(1, 16_384), 36, 72, 144, 576})), "chips"),
    _share("eta_C", "measured share of C", "The share of C that large matmuls reach."),
    _share("eta_ici", "measured share of the fast link", "The share of W_ici that large collectives reach."),
    _share("eta_dcn", "measured share of scale-out", "The share of W_dcn that large collectives reach."),
    _count("DP", "data-parallel degree", "The ways the batch is split, by DP or FSDP.", 512, 2**21,
           binary_stops(1, 2**18, 1.5)),
    _count("TP", "tensor-parallel degree", "The ways F is split.", 8, 4096, binary_stops(1, 256, 1.5)),
    _count("PP", "pipeline stages", "The ways the layers are split.", 4, 256, binary_stops(1, 64, 1.5)),
    _count("EP", "expert-parallel degree", "The ways the routed experts are split.", 8, 16_384,
           binary_stops(1, 1024)),
    _count("CP", "context-parallel degree", "The ways a sequence is split.", 1, 16_384,
           binary_stops(1, 1024)),
    _count("microbatches", "microbatches", "The pieces that a pipeline cuts its batch into.", 8, 8192,
           binary_stops(1, 256, 1.5)),
    _count("chunks", "chunks per stage", "The runs of layers on a chip, when interleaving.", 2, 16,
           even_stops(1, 8)),
    _count("guess", "your answer", "The number that a reader tries in one of the problems.", 1, 2**21,
           binary_stops(1, 16_384)),
    _share("MFU", "model FLOPs utilisation", "The share of the spec peak that a run sustains.", 0.4),
    _count("axes", "mesh axes", "The torus axes that a pure scheme uses; ignored on GPUs.", 1, 3,
           even_stops(1, 3)),
    _count("M_TP", "mesh axes for TP", "The torus axes that TP has in the mix; FSDP has the rest.", 1, 2,
           even_stops(1, 2)),
    _choice("param_bytes", "bytes per parameter", "The state kept for each parameter; 16 and 18 add "
            "fp32 master weights, and gradients in bf16 or fp32.", "10",
            {"10": "10 bytes", "16": "16 bytes", "18": "18 bytes"}),
    _choice("schedule", "schedule", "The pipeline schedule that the timeline shows.", "1f1b",
            {"gpipe": "GPipe", "1f1b": "1F1B", "interleaved": "Interleaved", "zero-bubble": "Zero-bubble",
             "dualpipe": "DualPipe", "dualpipev": "DualPipeV"}),
    _choice("scheme", "scheme", "The scheme that the explorer and the overlap timeline show.", "fsdp",
            {"dp": "DP", "fsdp": "FSDP", "tp": "TP", "mixed": "FSDP + TP"}),
    _choice("collective", "collective", "The collective that the ring shows.", "allgather",
            {"allgather": "AllGather", "reducescatter": "ReduceScatter", "allreduce": "AllReduce"}),
    Variable("recomputed", "recomputed operators", "Those that the layer's figure recomputes: a choice, or "
             "their names with commas between them.", "cheap", is_open=True,
             choices={"none": "Keep all", "cheap": "Recompute the cheap", "all": "Recompute all"}),
    _choice("attention_scores", "attention", "Whether attention keeps its scores, in the layer's figure.",
            "flash", {"flash": "Flash", "plain": "Plain attention"}),
    _choice("norms_split", "sequence parallelism", "Whether TP splits the norms too, in the layer's figure.",
            "on", {"on": "Sequence parallel", "off": "TP only"}),
    _choice("remedy", "step", "The step that the chart of one chip's memory has reached.", "none",
            {"none": "Unsharded", "zero": "ZeRO-1", "tp": "Tensor", "experts": "Experts",
             "pipeline": "Pipeline", "recompute": "Recompute", "fp8": "Eight bits",
             "wider": "Shard further"}),
)
# fmt: on

VARIABLES: dict[str, Variable] = {variable.name: variable for variable in _ALL}

# The variables that each preset supplies.
SUPPLIED_BY = {
    "model": ("D", "F", "L", "E", "k", "shared"),
    "hardware": ("C", "W_ici", "W_dcn", "HBM", "domain", "eta_C", "eta_ici", "eta_dcn"),
}
