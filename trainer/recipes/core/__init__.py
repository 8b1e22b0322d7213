"""The four core members, which are trained together, can be fine-tuned, and score fastest."""
