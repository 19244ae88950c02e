"""Writes a one-layer Llama with seeded random weights and a real tokenizer and chat template."""

# PyTorch and Transformers are installed only beside SGLang, and not where mypy runs.
# mypy: disable-error-code="import-not-found"

import argparse
from pathlib import Path

import torch
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL_LENGTH = 32768


def write_model(folder: Path) -> None:
    tokenizer = AutoTokenizer.from_pretrained(TOKENIZER, model_max_length=MODEL_LENGTH)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=1,
        num_attention_heads=1,
        num_key_value_heads=1,
        max_position_embeddings=MODEL_LENGTH,
        tie_word_embeddings=False,  # Tied random weights tend to repeat the last token.
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    torch.manual_seed(0)
    LlamaForCausalLM(config).to(torch.bfloat16).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the model")
    write_model(parser.parse_args().folder)


if __name__ == "__main__":
    main()
