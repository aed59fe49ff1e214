"""Converts HuggingFaceTB/SmolLM2-135M-Instruct for llama.cpp, without torch.

pip install gguf huggingface_hub && python tests/live/smol_gguf.py smol.gguf
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download

folder = Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["model.safetensors", "*.json"]))
config, tokenizer = (json.loads((folder / name).read_text()) for name in ("config.json", "tokenizer.json"))
heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

writer = gguf.GGUFWriter(sys.argv[1], "llama")
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(heads["q_proj"])
writer.add_head_count_kv(heads["k_proj"])
writer.add_rope_freq_base(float(config["rope_theta"]))
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
special = {each["content"] for each in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens])
gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)

data = (folder / "model.safetensors").read_bytes()
start = 8 + int.from_bytes(data[:8], "little")
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, entry in json.loads(data[8:start]).items():
    if name == "__metadata__":
        continue
    assert entry["dtype"] == "BF16"
    halves = np.frombuffer(data[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]], np.uint16)
    tensor = (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])
    if count := heads.get(name.split(".")[-2]):  # llama.cpp interleaves the two halves of each rotary head
        tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
    writer.add_tensor(names.get_name(name, (".weight",)), tensor.astype(np.float16) if tensor.ndim > 1 else tensor)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
