#!/usr/bin/env python3
"""Writes a 25 MB llama model with random weights, for tests and benchmarks.

It has one token for each byte and a ChatML template. It answers in the letters a to z and never
stops by itself. Its feed-forward layers are wide, so that a prefill of a few thousand tokens takes
long enough to tell from a cache hit.
"""

import argparse
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[np.float32]

LAYERS, WIDTH, FEED_FORWARD = 2, 64, 16384
TEMPLATE = (
    "{% for m in messages %}"
    "{{ '<|im_start|>' + m['role'] + '\\n' + m['content'] + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
VOCABULARY = {
    b"<unk>": gguf.TokenType.UNKNOWN,
    b"<s>": gguf.TokenType.CONTROL,
    b"</s>": gguf.TokenType.CONTROL,
    **{b"<0x%02X>" % byte: gguf.TokenType.BYTE for byte in range(256)},
    b"<|im_start|>": gguf.TokenType.CONTROL,
    b"<|im_end|>": gguf.TokenType.CONTROL,
    "\u2581".encode(): gguf.TokenType.NORMAL,
}


def token_id(token: bytes) -> int:
    return list(VOCABULARY).index(token)


def add_architecture(out: gguf.GGUFWriter) -> None:
    out.add_name("tiny")
    out.add_context_length(131072)
    out.add_embedding_length(WIDTH)
    out.add_block_count(LAYERS)
    out.add_feed_forward_length(FEED_FORWARD)
    out.add_head_count(1)
    out.add_head_count_kv(1)
    out.add_layer_norm_rms_eps(1e-5)
    out.add_rope_dimension_count(WIDTH)
    out.add_vocab_size(len(VOCABULARY))
    out.add_file_type(0)


def add_tokenizer(out: gguf.GGUFWriter) -> None:
    out.add_tokenizer_model("llama")
    out.add_token_list(list(VOCABULARY))
    out.add_token_scores([0.0] * len(VOCABULARY))
    out.add_token_types(list(VOCABULARY.values()))
    out.add_bos_token_id(token_id(b"<s>"))
    out.add_eos_token_id(token_id(b"<|im_end|>"))
    out.add_unk_token_id(token_id(b"<unk>"))
    out.add_add_bos_token(False)
    out.add_add_space_prefix(False)
    out.add_chat_template(TEMPLATE)


def add_weights(out: gguf.GGUFWriter) -> None:
    rng = np.random.default_rng(0)

    def noise(*shape: int) -> Tensor:
        return (rng.standard_normal(shape) * 0.02).astype(np.float32)

    # Channel 0 is large in every embedding and acts as an output bias toward a-z.
    embedding = noise(len(VOCABULARY), WIDTH)
    embedding[:, 0] = 5
    head = noise(len(VOCABULARY), WIDTH)
    head[:, 0] = -3
    head[token_id(b"<0x61>") : token_id(b"<0x7A>") + 1, 0] = 3
    ones = np.ones(WIDTH, np.float32)
    out.add_tensor("token_embd.weight", embedding)
    out.add_tensor("output_norm.weight", ones)
    out.add_tensor("output.weight", head)
    for layer in range(LAYERS):
        tensors = {
            "attn_norm": ones,
            **{name: noise(WIDTH, WIDTH) for name in ("attn_q", "attn_k", "attn_v", "attn_output")},
            "ffn_norm": ones,
            "ffn_gate": noise(FEED_FORWARD, WIDTH),
            "ffn_up": noise(FEED_FORWARD, WIDTH),
            "ffn_down": noise(WIDTH, FEED_FORWARD),
        }
        for name, tensor in tensors.items():
            out.add_tensor(f"blk.{layer}.{name}.weight", tensor)


def write_model(path: Path) -> None:
    out = gguf.GGUFWriter(path, "llama")
    add_architecture(out)
    add_tokenizer(out)
    add_weights(out)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT.gguf")
    write_model(parser.parse_args().out)
