"""`cnvstat plink` and `cnvstat scan` beside PLINK 1.07, whole process, on one simulated cohort."""

from pathlib import Path

from benchmarks.timing import format_row


def build_commands(prefix, permutation_count, one_percent):
    """Return each job's flags and target."""
    genes, mperm = f"{prefix}.genes", ["--mperm", permutation_count]
    permutations = f"{permutation_count:,} permutations"
    frequency = ["--cnv-freq-exclude-above", one_percent, "--cnv-freq-method2", 0.5, "--cnv-write"]
    enrichment = ["--cnv-count", genes, "--cnv-subset", f"{prefix}.set", "--cnv-enrichment-test"]
    region = ["--cnv-intersect", genes, "--cnv-test-region"]
    return {
        f"burden, {permutations}": (["--cnv-count", genes, "--cnv-indiv-perm", *mperm], 30),
        f"positional, {permutations}": (mperm, 30),
        f"per-gene region test, {permutations}": ([*region, *mperm], 50),
        "frequency filter, method 2": (frequency, 30),
        f"enrichment, {permutations}": ([*enrichment, *mperm], 10),
        "load and summaries": ([], 0.67),
    }


def compare_with_plink(context):
    prefix, directory = context.prepare_cohort(40_000), context.output_directory
    sample_count = len(Path(f"{prefix}.fam").read_text().splitlines())
    permutation_count = context.select_size(10_000, 20)
    inputs = "--noweb", "--silent", "--seed", 1, "--cfile", prefix, "--out", directory / "out"
    commands = build_commands(prefix, permutation_count, sample_count // 100)
    for job, (flags, target) in commands.items():
        cost = context.time_cnvstat("plink", *inputs, *flags)
        peer_cost = context.time_process("plink1", *inputs, *flags, repeats=1 if flags else 3)
        peer = "PLINK 1.07", peer_cost.seconds
        yield format_row(f"`plink`, {sample_count:,} samples: {job}", cost, target, *peer)
        if "--cnv-test-region" in flags:
            options = "--genes", f"{prefix}.genes", "--replicates", permutation_count
            cost = context.time_cnvstat("scan", f"{prefix}.cnv", *options, "--out", directory)
            yield format_row("The same by `scan`, in four models", cost, 30, *peer)


JOBS = (compare_with_plink,)
