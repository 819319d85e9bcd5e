"""Say whether an answer to the pi exercise is right.    usage: check.py PROGRAM"""

import math
import re
import shutil
import subprocess
import sys
from pathlib import Path

# (ranks, strips). With few strips the right answer is far from pi, so printing pi does not pass.
CASES = [(1, 10), (3, 100_003), (3, 2)]
TOLERANCE = 1e-11  # doubles added in any order stay well inside this; floats do not
TIME_LIMIT = 30
NO_GPU = 3  # the exit status of a lab program that finds none


class WrongError(Exception):
    """What is wrong with the answer, and where to look."""


def run(program, ranks, strips):
    """The program's pi, and each rank's share of it."""
    command = ["ompibuild", "run", "-n", str(ranks), "--", str(program), str(strips)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as job:
        try:
            output, _ = job.communicate(timeout=TIME_LIMIT)
        except subprocess.TimeoutExpired:
            job.terminate()  # unlike a kill, this lets the launcher end the ranks
            job.communicate()
            raise WrongError("it did not finish. Does every rank make each MPI call?") from None
    if job.returncode == NO_GPU and "needs an NVIDIA GPU" in output:
        print("This program needs an NVIDIA GPU, so it cannot be checked on this machine.")
        sys.exit(NO_GPU)
    if job.returncode != 0:
        raise WrongError(f"it ended with status {job.returncode}:\n{output}")
    number = r"(-?(?:[\d.]+(?:e[-+]\d+)?|nan|inf))$"
    totals = re.findall(rf"^pi={number}", output, re.MULTILINE)
    shares = re.findall(rf"^rank=\d+ share={number}", output, re.MULTILINE)
    if len(totals) != 1 or len(shares) != ranks:
        raise WrongError(f"it must print a share for each rank and one pi, as main did:\n{output}")
    return float(totals[0]), [float(share) for share in shares]


def judge(pi, shares, strips):
    expected = math.fsum(4 / (1 + ((i + 0.5) / strips) ** 2) for i in range(strips)) / strips
    if not any(shares):
        raise WrongError("every share is 0. Fill in the TODOs, then run make.")
    if math.isclose(sum(shares), expected * strips):
        raise WrongError("those are heights. An area is a height times the strip's width, 1 / n.")
    if not abs(sum(shares) - expected) <= TOLERANCE:  # written so that nan fails too
        raise WrongError(
            f"the shares add up to {sum(shares):.12f}, not {expected:.12f}. "
            "Is each strip counted exactly once, at its middle, in double precision?"
        )
    if not abs(pi - expected) <= TOLERANCE:
        raise WrongError(f"the shares are right, but rank 0 has {pi:.12f} as their sum.")
    # No two strips are of one height, so ranks that split them cannot have equal shares.
    if strips >= len(shares) > 1 and (0 in shares or len(set(shares)) == 1):
        raise WrongError("pi is right, but the ranks do not split the strips between them.")


def main():
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_file():
        sys.exit("usage: check.py PROGRAM, such as build/starter_mpi. Run make first.")
    if not shutil.which("ompibuild"):
        sys.exit("ompibuild is not on PATH. Load your class's module, or ask your teacher.")
    program = Path(sys.argv[1])
    sources = Path(__file__).parent.glob(f"{program.name}.c*")
    if any(source.stat().st_mtime > program.stat().st_mtime for source in sources):
        sys.exit(f"{program} is older than its source. Run make first.")
    for ranks, strips in CASES:
        try:
            judge(*run(program.resolve(), ranks, strips), strips)
        except WrongError as problem:
            print(f"{ranks} rank(s), {strips} strips: WRONG: {problem}")
            sys.exit(1)
        print(f"{ranks} rank(s), {strips} strips: right")
    print("Your program is right.")


if __name__ == "__main__":
    main()
