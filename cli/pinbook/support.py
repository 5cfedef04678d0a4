"""The table of docs/support.md, and the record of how far each image has been proven."""

import msgspec

from pinbook_shared.bench import markdown_table
from pinbook_shared.files import atomic, sha256_file
from pinbook_shared.manifest import PLATFORMS

from .project import ROOT, Environment, RecipeFolder

PROOFS = ROOT / "docs" / "proofs.json"
LOCKED, INSTALLS, BUILT = "locked", "locked, installs", "built"
PARTLY_INSTALLS = "locked, installs (maker's wheel not tried)"
TESTED_ON_CPU, RUN_ON_CARD = "tested on CPU", "run on the card"
LEVELS = [LOCKED, PARTLY_INSTALLS, INSTALLS, BUILT, TESTED_ON_CPU, RUN_ON_CARD]


class Proof(msgspec.Struct, omit_defaults=True):
    level: str
    lock: str
    """A proof holds for this lock only."""
    stand_in_base: bool = False


def _key(environment: Environment) -> str:
    return f"{environment.name}/{environment.platform}"


def _read_proofs() -> dict[str, Proof]:
    content = PROOFS.read_bytes() if PROOFS.exists() else b"{}"
    return msgspec.json.decode(content, type=dict[str, Proof])


def proof_of(environment: Environment) -> Proof | None:
    proof = _read_proofs().get(_key(environment))
    holds = proof and environment.lock.exists() and proof.lock == sha256_file(environment.lock)
    return proof if holds else None


def record_proof(environment: Environment, level: str, stand_in_base: bool = False) -> None:
    proofs = _read_proofs()
    proofs[_key(environment)] = Proof(level, sha256_file(environment.lock), stand_in_base)
    with atomic(PROOFS) as scratch:
        text = msgspec.json.format(msgspec.json.encode(proofs, order="sorted"))
        scratch.write_bytes(text + b"\n")


def support_table(recipes: list[RecipeFolder]) -> str:
    images = [
        (
            f"[{recipe.name}](../recipes/{recipe.name}/README.md)",
            f"`{name}`",
            variant.python,
            variant.driver or "",
            str(variant.capability or ""),
            *(_proven(Environment(recipe, name, None, platform)) for platform in PLATFORMS),
        )
        for recipe in recipes
        for name, variant in recipe.manifest.variants.items()
    ]
    heads = ["recipe", "variant", "Python", "driver", "capability", *PLATFORMS]
    return f"\n{markdown_table(heads, images)}\n"


def _proven(environment: Environment) -> str:
    if environment.platform not in environment.declared.platforms:
        return "no image"
    proof = proof_of(environment)
    if proof is None:
        return LOCKED
    return f"{proof.level} (stand-in base)" if proof.stand_in_base else proof.level
