"""Section 2: `fastmath.grad` turns a function into its derivative."""

from trax_sentiment.compat import trax


def twice_the_square(x: float) -> float:
    return 2.0 * x * x


def main() -> None:
    for backend in ("jax", "tensorflow-numpy"):
        # `use_backend` is a context manager: called without `with`, it changes nothing.
        with trax.fastmath.use_backend(backend):
            derivative = trax.fastmath.grad(twice_the_square)
            print(f"{trax.fastmath.backend_name()}: grad(2x^2) at 1 = {derivative(1.0)}")


if __name__ == "__main__":
    main()
