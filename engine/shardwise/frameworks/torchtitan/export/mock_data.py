"""A data loader for the recipe. torchtitan's wheel has neither mock data nor a tokenizer's files."""

MOCK_DATA = '''\
class MockTokenizer(BaseTokenizer):
    """A token is its own number."""

    @dataclass(kw_only=True, slots=True)
    class Config(BaseTokenizer.Config):
        vocab_size: int

    def __init__(self, config, **_):
        super().__init__()
        self.vocab_size = config.vocab_size

    def encode(self, text, **_):
        return [int(word) for word in text.split()]

    def decode(self, tokens, **_):
        return " ".join(map(str, tokens))

    def get_vocab_size(self):
        return self.vocab_size


class MockData(BaseDataLoader):
    """Random tokens, in sequences of the full length."""

    @dataclass(kw_only=True, slots=True)
    class Config(BaseDataLoader.Config):
        pass

    def __init__(self, config, *, dp_rank, tokenizer, max_context_length, num_tokens_per_microbatch, **_):
        self.vocab_size = tokenizer.get_vocab_size()
        self.positions = torch.arange(num_tokens_per_microbatch) % max_context_length
        self.generator = torch.Generator().manual_seed(dp_rank)

    def __iter__(self):
        count = len(self.positions)
        while True:
            tokens = torch.randint(self.vocab_size, (count + 1,), generator=self.generator)
            yield TokenizedTrainingMicrobatch(
                input=tokens[:-1],
                labels=tokens[1:],
                positions=self.positions,
                padding_mask=torch.zeros(count, dtype=torch.bool),
                loss_token_counts=torch.tensor(count),
                routing_token_counts=torch.tensor([count]),
            )

    def state_dict(self):
        return {}

    def load_state_dict(self, state):
        pass'''
