"""Loads a pretrained encoder and checks that its files are complete. No remote code is run."""

import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from tokenizers import normalizers

from textweave.nn.encoders.download import resolve_directory
from textweave.nn.encoders.sentence_config import SentenceConfig, read_json
from textweave.nn.encoders.spec import T5_MODEL_TYPES, EncoderSpec
from textweave.runtime.errors import TextweaveError
from textweave.runtime.progress import report_progress

_MAX_WINDOW = 512  # Tokens; the cost of attention is quadratic in this.
_LOCAL_ONLY: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
_TOKENIZER_PATTERNS = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
_MALFORMED_FILE_ERRORS = (OSError, ValueError, TypeError, RuntimeError, UnpicklingError)
# Matches a hub name, a directory or a hub cache path, but not the e5 "instruct" models.
_E5_NAME = re.compile(
    r"(^|/|--)(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?(@.*|/snapshots/\w+)?/?$",
    re.IGNORECASE,
)
# The config of e5-small-v2 does not name it, so a renamed copy is identified by its embeddings.
_E5_SMALL_V2_CRC32 = 0x5E3AD2CB


def load_pretrained(
    name: str, prefix: str | None = None
) -> tuple[EncoderSpec, dict[str, np.ndarray]]:
    """The encoder's spec and weights. If `prefix` is None, the encoder's own is used."""
    report_progress("Loading the encoder")
    try:
        with quiet_transformers():
            return _load_encoder(name, prefix)
    except TextweaveError:
        raise
    except KeyError as error:
        cause = f"its configuration lacks {error}"
    except (*_MALFORMED_FILE_ERRORS, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        if "custom code" in str(error):
            cause = "it requires custom code, which is never run"
    raise TextweaveError(f"{name} cannot be used as an encoder: {cause}")


def get_model_class(config: transformers.PretrainedConfig) -> Any:
    """The auto class that builds the encoder: for T5, without the decoder."""
    is_t5 = config.model_type in T5_MODEL_TYPES
    return transformers.AutoModelForTextEncoding if is_t5 else transformers.AutoModel


@contextmanager
def quiet_transformers() -> Iterator[None]:
    settings = transformers.logging
    verbosity, had_progress_bars = settings.get_verbosity(), settings.is_progress_bar_enabled()
    settings.set_verbosity_error()
    settings.disable_progress_bar()
    try:
        yield
    finally:
        settings.set_verbosity(verbosity)
        if had_progress_bars:
            settings.enable_progress_bar()


def _load_encoder(name: str, prefix: str | None) -> tuple[EncoderSpec, dict[str, np.ndarray]]:
    modules = SentenceConfig.read(resolve_directory(name))
    model = _load_model(modules.transformer)
    settings = modules.read_transformer_settings()
    tokenizer = _load_tokenizer(modules.transformer, bool(settings.get("do_lower_case")))
    token_count = tokenizer.backend_tokenizer.get_vocab_size(with_added_tokens=False)
    embeddings = model.get_input_embeddings().weight.detach().numpy()
    if token_count > len(embeddings):
        raise ValueError(f"it has {token_count} tokens but {len(embeddings)} embeddings")
    modes, include_prompt = modules.read_pooling()
    output_layers, weights = modules.read_output_layers(len(modes) * model.config.hidden_size)
    if prefix is None:
        prefix = modules.read_prompt()
    if prefix is None:
        prefix = "query: " if _is_e5(name, modules, embeddings) else ""
    config = {key: value for key, value in model.config.to_dict().items() if key != "_name_or_path"}
    max_length = settings.get("max_seq_length") or tokenizer.model_max_length
    spec = EncoderSpec(
        config=json.dumps(config),
        tokenizer=np.frombuffer(bytearray(tokenizer.backend_tokenizer.to_str().encode()), np.uint8),
        unknown_id=-1 if tokenizer.unk_token_id is None else tokenizer.unk_token_id,
        pooling="+".join(modes),
        prefix=prefix,
        window=int(min(max_length, _count_positions(model), _MAX_WINDOW)),
        joint_tokenization=True,
        include_prompt=include_prompt,
        output_layers=output_layers,
    )
    for key, tensor in model.state_dict().items():
        if not key.startswith("pooler."):
            weights[f"model.{key}"] = tensor.numpy()
    return spec, weights


def _load_model(directory: Path) -> Any:
    config = transformers.AutoConfig.from_pretrained(directory, **_LOCAL_ONLY)
    has_decoder = config.is_encoder_decoder and config.model_type not in T5_MODEL_TYPES
    if has_decoder or not hasattr(config, "hidden_size"):
        raise ValueError(f"model_type={config.model_type} is not a text encoder or a T5 model")
    model, loading_info = get_model_class(config).from_pretrained(
        directory,
        config=config,
        dtype=torch.float32,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
        **_LOCAL_ONLY,
    )
    unloaded_keys = {
        *loading_info["missing_keys"],
        *(key for key, *_ in loading_info["mismatched_keys"]),
    }
    if required_keys := sorted(key for key in unloaded_keys if not key.startswith("pooler.")):
        raise ValueError(
            f"its weights do not match config.json; {len(required_keys)} of "
            f"{len(model.state_dict())} tensors are missing or have the wrong shape, "
            f"such as {required_keys[0]}"
        )
    return model


def _load_tokenizer(directory: Path, lowercase: bool) -> Any:
    if not any(any(directory.glob(pattern)) for pattern in _TOKENIZER_PATTERNS):
        raise ValueError(f"it has no tokenizer files ({', '.join(_TOKENIZER_PATTERNS)})")
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(directory, **_LOCAL_ONLY)
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise ValueError(f"{type(tokenizer).__name__} is not a fast tokenizer")
    if lowercase:
        backend = tokenizer.backend_tokenizer
        steps = [] if backend.normalizer is None else [backend.normalizer]
        backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *steps])
    return tokenizer


def _count_positions(model: Any) -> int:
    """RoBERTa and MPNet number their positions from `padding_idx + 1`."""
    position_count: int = getattr(model.config, "max_position_embeddings", -1)
    if position_count < 0:
        return _MAX_WINDOW
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    padding_index = getattr(table, "padding_idx", None)
    return position_count if padding_index is None else position_count - padding_index - 1


def _is_e5(name: str, modules: SentenceConfig, embeddings: np.ndarray) -> bool:
    source_name = read_json(modules.transformer / "config.json").get("_name_or_path") or ""
    names = (name, modules.root.resolve().as_posix(), source_name)
    return any(map(_E5_NAME.search, names)) or zlib.crc32(embeddings.data) == _E5_SMALL_V2_CRC32
