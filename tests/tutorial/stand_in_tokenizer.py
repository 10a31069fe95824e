"""As much of transformers as the tutorial's scripts use. A token is a character, modulo the stand-ins' vocabulary."""

import numpy as np


class AutoTokenizer:
    eos_token_id = -1

    @classmethod
    def from_pretrained(cls, folder):
        return cls()

    def encode(self, text):
        return [ord(character) % 63 + 1 for character in text]

    def decode(self, tokens, skip_special_tokens):
        return " ".join(map(str, tokens))

    def apply_chat_template(self, messages, add_generation_prompt, tokenize):
        return messages[0]["content"][:8]

    def __call__(self, sentences, padding, max_length, return_tensors):
        ids = np.array([(self.encode(sentence) + [0] * max_length)[:max_length] for sentence in sentences])
        return {"input_ids": ids, "token_type_ids": np.zeros_like(ids), "attention_mask": np.sign(ids)}
