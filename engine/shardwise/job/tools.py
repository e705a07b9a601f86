"""The programs that start Hugging Face's Trainer. A review gives its changes in the keys of the job's."""

TRL, TRAINER, AXOLOTL, SWIFT = "trl", "trainer", "axolotl", "ms-swift"
LLAMA_FACTORY, LLAMA_FACTORY_V1 = "llama-factory", "llama-factory-v1"
TOOL_TITLES = {
    TRL: "TRL",
    TRAINER: "Trainer",
    AXOLOTL: "Axolotl",
    LLAMA_FACTORY: "LLaMA-Factory",
    LLAMA_FACTORY_V1: "LLaMA-Factory v1",
    SWIFT: "ms-swift",
}
# Those whose source gives the keys and the defaults.
TOOL_RELEASES = {
    TRL: "TRL 1.21",
    TRAINER: "Transformers 5.27",
    AXOLOTL: "Axolotl 0.21",
    LLAMA_FACTORY: "LLaMA-Factory 0.9.5",
    LLAMA_FACTORY_V1: "LLaMA-Factory 0.9.5",
    SWIFT: "ms-swift 4.6",
}
