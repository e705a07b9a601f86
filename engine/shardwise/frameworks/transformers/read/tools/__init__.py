"""What each tool calls its settings, and what it does where they are not stated."""

from shardwise.frameworks.transformers.read.tools.axolotl import Axolotl
from shardwise.frameworks.transformers.read.tools.llama_factory import LlamaFactory
from shardwise.frameworks.transformers.read.tools.llama_factory_v1 import LlamaFactoryV1
from shardwise.frameworks.transformers.read.tools.swift import Swift
from shardwise.frameworks.transformers.read.tools.trainer import Trainer
from shardwise.frameworks.transformers.read.tools.trl import Trl

TOOLS = {tool.key: tool for tool in (Trainer, Trl, Axolotl, LlamaFactory, LlamaFactoryV1, Swift)}
