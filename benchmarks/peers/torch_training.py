"""PyTorch's own Transformer, with dropout only where tfseqgen has it, and fused AdamW."""

import json
import sys
import time

import numpy as np
import torch
from torch import nn

job, count, warm_up = np.load(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
width, heads, encoder_depth, decoder_depth = job["shape"].tolist()
rate = float(job["dropout"])


class Translator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.source, self.target = (nn.Embedding(size, width) for size in job["sizes"].tolist())
        for table in (self.source, self.target):
            nn.init.normal_(table.weight, std=0.5 * width**-0.5)
        self.bias = nn.Parameter(torch.zeros(self.target.num_embeddings))
        self.body = nn.Transformer(
            *(width, heads, encoder_depth, decoder_depth, 2 * width, rate),
            batch_first=True,
            norm_first=True,
            bias=False,
        )
        for layer in (*self.body.encoder.layers, *self.body.decoder.layers):
            layer.dropout = nn.Identity()
        for module in self.body.modules():
            if isinstance(module, nn.MultiheadAttention):
                module.dropout = 0.0
        angles = torch.arange(512)[:, None] * 1e4 ** (-torch.arange(0, width, 2) / width)
        self.positions = torch.cat([angles.sin(), angles.cos()], dim=1)

    def embed(self, table: nn.Embedding, ids: torch.Tensor) -> torch.Tensor:
        return nn.functional.dropout(table(ids) * width**0.5 + self.positions[: ids.shape[1]], rate)

    def forward(self, source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        previous = nn.functional.pad(target[:, :-1], (1, 0), value=1)
        hidden = self.body(
            self.embed(self.source, source),
            self.embed(self.target, previous),
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(target.shape[1]),
            tgt_is_causal=True,
            src_key_padding_mask=source == 0,
            memory_key_padding_mask=source == 0,
        )
        logits = nn.functional.linear(hidden[target > 0], self.target.weight, self.bias)
        return nn.functional.cross_entropy(logits, target[target > 0])


model = Translator()
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
batches = [
    [torch.from_numpy(job[f"{side}{number}"]).long() for side in ("source", "target")]
    for number in range(count)
]
for number, batch in enumerate(batches):
    if number == warm_up:
        start = time.perf_counter()
    optimizer.zero_grad()
    model(*batch).backward()
    optimizer.step()
weights = sum(weight.numel() for weight in model.parameters())
print(json.dumps({"seconds": time.perf_counter() - start, "weights": weights}))
