"""Pretrained Hugging Face encoders."""
