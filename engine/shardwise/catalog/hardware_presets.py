"""The hardware presets."""

from dataclasses import replace

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.source import Source
from shardwise.errors import look_up


def _via_yang(text: str, estimate: bool = False) -> Source:
    return Source(f"{text}, as compiled by Edward Z. Yang (August 2026)", estimate)


def _cite(source: Source, *figures: str) -> dict[str, Source]:
    return dict.fromkeys(figures, source)


_FACTORS = ("eta_C", "eta_ici", "eta_dcn")
_SPECS = ("C", "C_fp8", "W_ici", "W_dcn", "HBM", "W_hbm", "domain")
_BOOK_TPUS = Source("How to Scale Your Model, the TPU chapter")
_BOOK_GPUS = Source("How to Scale Your Model, the GPU chapter")
_BOOK_ICI = _via_yang("How to Scale Your Model (about 10% under Google's link figure)")
_MAXTEXT = _via_yang("MaxText's end-to-end utilisation, so a lower bound", estimate=True)
_ASSUMED = _via_yang("An assumed share of the link's rate", estimate=True)
_AS_H100 = Source("Carried over from the H100", estimate=True)
_TWICE_BF16 = Source("Taken as twice the bf16 rate", estimate=True)


def _tpu_sources(page: str) -> dict[str, Source]:
    return {
        **_cite(_via_yang(f"docs.cloud.google.com/tpu/docs/{page}"), "C", "W_dcn", "domain"),
        **_cite(_BOOK_ICI, "W_ici"),
        **_cite(_BOOK_TPUS, "C_fp8", "HBM", "W_hbm"),
        **_cite(_MAXTEXT, "eta_C"),
        **_cite(_ASSUMED, "eta_ici", "eta_dcn"),
    }


def _nvl72_sources(page: str) -> dict[str, Source]:
    return {
        **_cite(_via_yang(f"nvidia.com/en-us/data-center/{page}"), *_SPECS),
        **_cite(_TWICE_BF16, "C_fp8"),
        **_cite(_BOOK_GPUS, "W_hbm"),
        **_cite(_via_yang("The matmul table of github.com/stas00/ml-engineering", estimate=True), "eta_C"),
        **_cite(_AS_H100, "eta_ici", "eta_dcn"),
    }


# fmt: off
_V5P = Hardware(
    name="TPU v5p", family="tpu-p", C=4.59e14, C_fp8=9.18e14, W_ici=1.8e11, W_dcn=6.25e9, HBM=96e9,
    W_hbm=2.8e12, domain=8960, torus_axes=3, eta_C=0.72, eta_ici=0.95, eta_dcn=0.90,
    sources=_tpu_sources("v5p"),
)
_V5E = Hardware(
    name="TPU v5e", family="tpu-e", C=1.97e14, C_fp8=3.94e14, W_ici=9e10, W_dcn=3.125e9, HBM=16e9,
    W_hbm=8.2e11, domain=256, torus_axes=2, eta_C=0.67, eta_ici=0.95, eta_dcn=0.90,
    sources=_tpu_sources("v5e"),
)
_V6E = replace(
    _V5E, name="TPU v6e", C=9.2e14, C_fp8=1.84e15, W_ici=1.8e11, W_dcn=1.25e10, HBM=32e9, W_hbm=1.6e12,
    sources={**_cite(_BOOK_TPUS, *_SPECS), **_cite(Source("Carried over from the v5e", True), *_FACTORS)},
)
_H100 = Hardware(
    name="H100", family="hopper", C=9.9e14, C_fp8=1.98e15, W_ici=4.5e11, W_dcn=5e10, HBM=80e9,
    W_hbm=3.35e12, domain=8, eta_C=0.73, eta_ici=0.82, eta_dcn=0.85,
    sources={
        **_cite(_via_yang("nvidia.com/en-us/data-center/h100 and the DGX H100 user guide"), *_SPECS),
        **_cite(_BOOK_GPUS, "C_fp8", "W_hbm"),
        "eta_C": _via_yang("SemiAnalysis, “MI300X vs H100 vs H200 Benchmark Part 1” (720 TFLOP/s)"),
        "eta_ici": _via_yang("The AllReduce in How to Scale Your Model (370 GB/s at 10 GB)"),
        "eta_dcn": _ASSUMED,
    },
)
_A100 = replace(
    _H100, name="A100", family="ampere", C=3.12e14, C_fp8=None, W_ici=3e11, W_dcn=2.5e10, W_hbm=2.0e12,
    sources={
        **_cite(_BOOK_GPUS, *_SPECS),
        **_cite(_AS_H100, *_FACTORS),
        "W_dcn": Source("Calculon's systems/a100_80g.json"),
    },
)
_H200 = replace(
    _H100, name="H200", HBM=141e9, W_hbm=4.8e12,
    sources={**_cite(_BOOK_GPUS, *_SPECS), **_cite(_AS_H100, "W_ici", "W_dcn", *_FACTORS)},
)
_H800 = replace(
    _H100, name="H800", W_ici=2e11, eta_ici=0.80,
    sources={
        **_H100.sources,
        **_cite(_via_yang("The DeepSeek-V3 report, arXiv 2412.19437"), "W_dcn", "eta_ici"),
        "W_ici": _via_yang("The link's rate, of which the DeepSeek-V3 report finds 160 GB/s usable"),
        **_cite(_AS_H100, "eta_C", "eta_dcn"),
    },
)
_B200 = Hardware(
    name="B200", family="blackwell", C=2.25e15, C_fp8=4.5e15, W_ici=9e11, W_dcn=5e10, HBM=180e9,
    W_hbm=8e12, domain=8, eta_C=0.69, eta_ici=0.82, eta_dcn=0.85,
    sources={
        **_cite(_via_yang("nvidia.com/en-us/data-center/hgx and /dgx-b200"), *_SPECS),
        **_cite(_BOOK_GPUS, "C_fp8", "W_hbm"),
        **_cite(_AS_H100, "eta_ici", "eta_dcn"),
        "eta_C": _via_yang("arXiv 2604.23466"),
    },
)
_GB200 = replace(
    _B200, name="GB200 NVL72", C=2.5e15, C_fp8=5e15, HBM=186e9, domain=72, eta_C=0.70,
    sources={
        **_nvl72_sources("gb200-nvl72"),
        "W_dcn": _via_yang("Taken as 400 Gbit/s a GPU; it depends on the installation", estimate=True),
    },
)
_GB300 = replace(_GB200, name="GB300 NVL72", W_dcn=1e11, HBM=288e9, sources=_nvl72_sources("gb300-nvl72"))
# fmt: on

HARDWARE: dict[str, Hardware] = {
    "tpu-v5p": _V5P,
    "tpu-v5e": _V5E,
    "tpu-v6e": _V6E,
    "a100": _A100,
    "h100": _H100,
    "h200": _H200,
    "h800": _H800,
    "b200": _B200,
    "gb200": _GB200,
    "gb300": _GB300,
}


def hardware_preset(name: str) -> Hardware:
    return look_up("hardware", name, HARDWARE)
