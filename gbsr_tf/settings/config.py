"""Every setting of a run. The defaults are the paper's (§4.1.3); flags/ holds what differs."""

import dataclasses
from typing import Any

from gbsr_tf.common.errors import UserError
from gbsr_tf.settings.catalog import BACKBONES, BENCHMARKS, DENOISERS, LOSSES
from gbsr_tf.settings.fields import as_flag, setting
from gbsr_tf.settings.inputs import InputOptions
from gbsr_tf.settings.planting import PlantingOptions
from gbsr_tf.settings.score import LEARNED_TERMS, ScoreOptions

SOURCES = ("interactions", "social", "valid", "test")
PATHS = (*SOURCES, "run_dir", "data_dir")
IN_MEMORY = "(in memory)"  # Stands for the path of a source that is no file.
MAX_BATCH = 2**20
MAX_HSIC_BATCH = 16_384  # HSIC's memory is quadratic in the batch.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Method(ScoreOptions):
    """The settings that make up the method, and that a run compares with the paper's."""

    backbone: str = setting("lightgcn_s", "The recommender.", choices=tuple(BACKBONES))
    denoiser: str = setting(
        "gbsr",
        "How links are weighted; none for a backbone that reads no links.",
        choices=tuple(DENOISERS),
    )
    beta: float = setting(2.0, "β, the weight of HSIC (Eq. 21); 0 leaves it out.", at_least=0)
    sigma2: float = setting(0.25, "σ², the width of HSIC's RBF kernel (Eq. 12).", at_least=0.001)
    epsilon: float = setting(0.5, "ε, the observation bias added to each gate.", at_least=0)
    temperature: float = setting(0.2, "t, the temperature of the gates (Eq. 8).", above=0)
    train_scorer: bool = setting(
        True, "Train the edge scorer, as the paper says. The authors' code does not."
    )
    hsic: str = setting(
        "released",
        "HSIC as the authors' code computes it, or as Eq. 11 and 13 print it.",
        choices=("released", "paper"),
    )
    layers: int = setting(3, "L, the number of propagation layers.", at_least=1, at_most=16)
    dim: int = setting(64, "d, the size of an embedding.", at_least=1, at_most=4096)
    init_std: float = setting(0.01, "Standard deviation of the initial embeddings.", above=0)
    l2: float = setting(1e-4, "λ, the weight of the L2 penalty (Eq. 20).", at_least=0)
    learning_rate: float = setting(1e-3, "Adam's learning rate.", at_least=1e-8)
    batch_size: int = setting(2048, "Training pairs per step.", at_least=1, at_most=MAX_BATCH)

    # Beyond the paper. flags/tuned.flags turns these on.
    loss: str = setting(
        "bpr",
        "The paper's BPR on dot products, or a softmax on cosines over the batch's items.",
        choices=tuple(LOSSES),
    )
    softmax_temperature: float = setting(0.25, "Divides the softmax's cosines.", at_least=0.001)
    softmax_block: int = setting(
        1024,
        "The batch is cut into softmaxes of at most this many pairs.",
        at_least=2,
        at_most=8192,
    )
    readout: str = setting(
        "mean",
        "The mean of layers 0 to L (Eq. 19), or the sum of layers 1 to L.",
        choices=("mean", "neighbours"),
    )
    momentum: float = setting(0.9, "Adam's β₁.", at_least=0, below=1)
    weight_decay: float = setting(0.0, "Decoupled weight decay, as in AdamW.", at_least=0)
    epoch_steps: int = setting(
        0,
        "The batch grows with the data, so that an epoch has at most this many steps. It does not "
        "with 0, under HSIC, or if you give --batch_size.",
        at_least=0,
    )
    finish_share: float = setting(
        0.0,
        "Train on for this share of the chosen epochs when the validation pairs return, and for "
        "twice as long when the test pairs do.",
        at_least=0,
        at_most=10,
    )

    # The baselines: see docs/baselines.md.
    dropout: float = setting(
        0.0, "The share of E⁰'s entries that a step hides from the backbone.", at_least=0, below=1
    )
    prune_share: float = setting(
        0.1,
        "rule: the share of links removed. gdmsr: the same for a user with 10 to 99 friends.",
        at_least=0,
        at_most=1,
    )
    gdmsr_epochs: int = setting(30, "gdmsr: the epochs of its first stage.", at_least=1)
    phase_epochs: int = setting(100, "esrf: the epochs of each of its three phases.", at_least=1)
    ease_l2: float = setting(100.0, "ease: λ, the weight of its L2 penalty.", at_least=0.01)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(InputOptions, Method, PlantingOptions):
    """A new setting that affects a run needs a line in runs/formats.py, for older run folders."""

    dataset: str | None = setting(
        None,
        "A benchmark of the paper, or the generated demo, which runs if no data is named.",
        choices=("demo", *BENCHMARKS),
        identity=False,
    )
    interactions: str | None = setting(None, "Your file of user, item pairs.", identity=False)
    social: str | None = setting(None, "Your file of user, friend pairs.", identity=False)
    valid: str | None = setting(
        None,
        "Your pairs to choose the epoch on. Default: some of the training pairs; see --split.",
        identity=False,
    )
    test: str | None = setting(
        None, "Your pairs to score on. Default: see --test_fraction.", identity=False
    )
    preset: str = setting(
        "paper",
        "The settings to start from: the paper's method, which is the default for --dataset, or "
        "our recipe, which is the default for your own files.",
        choices=("paper", "tuned"),
        identity=False,
    )
    seed: int = setting(
        0, "Seed of the weights, batches, gates and fake links.", at_least=0, below=2**31
    )
    select_on: str = setting(
        "validation",
        "The pairs that choose the epoch. The authors use test, which flatters the result.",
        choices=("validation", "test"),
    )
    epochs: int = setting(
        1000,
        "Upper limit on epochs. Raise it to continue a run. Under --preset=tuned, 0 gives the "
        "terms that need no training.",
        at_least=0,
        identity=False,
    )
    max_minutes: float | None = setting(
        None, "End after the epoch that passes this much training time.", above=0, identity=False
    )
    patience: int | None = setting(
        None,
        "Epochs without a gain that end a run. Default: 2 with the softmax; 11 with BPR, and more "
        "while the scores' mean is rising.",
        at_least=1,
        identity=False,
    )
    top_k: tuple[int, ...] = setting(
        (10, 20), "List lengths for Recall and NDCG.", at_least=1, at_most=10_000, identity=False
    )
    kernels: str = setting(
        "auto",
        "Plain tf.sparse, or C++ ops for the CPU; auto takes those where it can.",
        choices=("auto", "tf", "compiled"),
        identity=False,
    )
    run_dir: str | None = setting(
        None, "The run's folder. Default: one under runs/, named for the run.", identity=False
    )
    data_dir: str | None = setting(
        None,
        "Where benchmarks are kept. Default: $GBSR_DATA_DIR, else datasets/ or your cache folder.",
        identity=False,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.denoiser != "none" and not BACKBONES[self.backbone].reads_links:
            raise UserError(
                f"--backbone={self.backbone} reads no links, so --denoiser={self.denoiser} has "
                "nothing to weigh. Use --denoiser=none."
            )
        needs = DENOISERS[self.denoiser].needs
        if unmet := [as_flag(name, value) for name, value in needs if getattr(self, name) != value]:
            raise UserError(
                f"--denoiser={self.denoiser} needs {' '.join(unmet)}, as in --preset=paper."
            )
        if self.fake_links and not BACKBONES[self.backbone].reads_links:
            raise UserError(
                f"--backbone={self.backbone} reads no links, so leave out --fake_links."
            )
        if self.uses_hsic and self.batch_size > MAX_HSIC_BATCH:
            raise UserError(
                f"HSIC compares all pairs of a batch, so --batch_size must be at most "
                f"{MAX_HSIC_BATCH:,} unless --beta=0."
            )
        if self.is_trained and not self.epochs:
            raise UserError("--epochs=0 cannot continue a trained run. Use another --run_dir.")
        if not self.weight_bounds():
            raise UserError("The score has no term with a weight. --epochs=0 needs --preset=tuned.")
        entry = DENOISERS[self.denoiser]
        if not self.is_trained and (entry.gate or entry.phases):
            raise UserError(
                f"--denoiser={self.denoiser} needs training, and no learned term has a weight."
            )

    @property
    def is_trained(self) -> bool:
        learns = not self.weight_bounds().keys().isdisjoint(LEARNED_TERMS)
        return learns and BACKBONES[self.backbone].is_trained

    def batch_for(self, pairs: int) -> int:
        """HSIC's cost and meaning change with the batch, so it keeps its size."""
        grows = self.epoch_steps and not self.uses_hsic
        return max(self.batch_size, min(-(-pairs // self.epoch_steps), MAX_BATCH) if grows else 0)

    @property
    def uses_hsic(self) -> bool:
        return self.beta > 0 and DENOISERS[self.denoiser].gate is not None

    def identity(self) -> dict[str, Any]:
        """Returns the settings that affect training."""
        fields = dataclasses.fields(self)
        found = {f.name: getattr(self, f.name) for f in fields if f.metadata["identity"]}
        return found if self.fake_links else found | vars(PlantingOptions())
