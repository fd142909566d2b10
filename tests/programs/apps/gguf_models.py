"""Writes a Llama model for llama.cpp, with f16 matrices.

Usage: gguf_models.py OUT [FOLDER]. FOLDER holds a model as Hugging Face stores it. Without one, the
model is small and random. llama.cpp's own converter would need PyTorch.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from numpy.typing import NDArray

Weights = dict[str, NDArray[np.float32]]

RANDOM = {
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-5,
    "rope_theta": 10000.0,
}


def describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def random_model(writer: gguf.GGUFWriter) -> Weights:
    describe(writer, RANDOM)
    tokens = ["<unk>", "<s>", "</s>"] + [f"<0x{byte:02X}>" for byte in range(256)]
    kinds = gguf.TokenType
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types([kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL] + [kinds.BYTE] * 256)

    random = np.random.default_rng(1)

    def matrix(rows: int, columns: int, gain: float = 1) -> NDArray[np.float32]:
        return random.normal(0, gain / columns**0.5, (rows, columns)).astype(np.float32)

    def norm() -> NDArray[np.float32]:
        return random.uniform(0.8, 1.2, 256).astype(np.float32)

    weights = {"token_embd": matrix(259, 256, 16), "output_norm": norm()}
    weights["output"] = matrix(259, 256, 2)
    for layer in range(2):
        block = {"attn_norm": norm(), "ffn_norm": norm(), "ffn_down": matrix(256, 512)}
        rows = {"attn_q": 256, "attn_k": 128, "attn_v": 128, "attn_output": 256}
        rows |= {"ffn_gate": 512, "ffn_up": 512}
        block |= {name: matrix(count, 256) for name, count in rows.items()}
        weights |= {f"blk.{layer}.{name}": values for name, values in block.items()}
    return weights


def stored_model(writer: gguf.GGUFWriter, folder: Path) -> Weights:
    config = json.loads((folder / "config.json").read_text())
    describe(writer, config)
    tokenizer = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    numbers = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens, kinds = sorted(numbers, key=numbers.get), gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if it in special else kinds.NORMAL for it in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head = config["hidden_size"] // config["num_attention_heads"]
    weights = {}
    for stored, tensor in safetensors.deserialize((folder / "model.safetensors").read_bytes()):
        name = names[stored.removesuffix(".weight")]
        if tensor["dtype"] != "BF16":
            sys.exit(f"{stored} is not bfloat16")
        bits = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16
        values = bits.view(np.float32).reshape(tensor["shape"])
        if name.endswith(("attn_q", "attn_k")):
            # Hugging Face rotates the two halves of a head together, and llama.cpp neighbours.
            halves = values.reshape(-1, 2, head // 2, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        weights[name] = values
    return weights


def main(out: str, folder: str | None = None) -> None:
    writer = gguf.GGUFWriter(out, "llama")
    weights = stored_model(writer, Path(folder)) if folder else random_model(writer)
    for name, values in sorted(weights.items()):
        stored = values.astype(np.float16) if values.ndim == 2 else values
        writer.add_tensor(f"{name}.weight", stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
