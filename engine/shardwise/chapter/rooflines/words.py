"""The words that follow the state: a TPU has pods and ICI, a GPU has nodes and NVLink."""

from shardwise.catalog.approximations import doubt
from shardwise.chapter.rooflines.quantities import quantity
from shardwise.chapter.rooflines.setup import Setup


@quantity("words.model", "text", "The model's name.")
def model(s: Setup) -> str:
    return s.model_name


@quantity("words.doubt", "text", "The keys of an imported config that were not understood, and a way on.")
def model_doubt(s: Setup) -> str:
    return doubt(s.model)


@quantity("words.hardware", "text", "The hardware's name.")
def hardware(s: Setup) -> str:
    return s.hardware_name


@quantity("words.domain", "text", "“pod”, “node” or “rack”: the chips that share the fast link.")
def domain(s: Setup) -> str:
    return "pod" if s.link == "ICI" else "rack" if s.domain > 16 else "node"


@quantity("words.domains", "text", "The plural of `words.domain`.")
def domains(s: Setup) -> str:
    return domain(s) + "s"


@quantity("words.link", "text", "The fast link's name, such as “ICI” or “NVLink”.")
def link(s: Setup) -> str:
    return s.link


@quantity("words.network", "text", "The scale-out network's name, with its article.")
def network(s: Setup) -> str:
    return s.network


@quantity("words.wiring", "text", "How a domain is joined: switch, mesh, partial-mesh, pcie or torus.")
def wiring(s: Setup) -> str:
    return s.hardware.wiring
