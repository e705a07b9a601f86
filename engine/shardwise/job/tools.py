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
