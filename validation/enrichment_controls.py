"""Spurious enrichment of brain genes in the deletions of the Autism Genome Project's controls.

python -m validation.enrichment_controls
"""

import cnvstat
from validation.reporting import print_table
from validation.script import get_data_directory, make_parser, run_script


def format_row(row):
    return {
        "set": row["set"],
        "hit of listed": f"{row['genes_hit']:,} of {row['genes']:,}",
        "median kb": f"{row['median_kb']:.0f}",
        "`p_size`": f"{row['p_size']:.1g}",
        "odds ratio": f"{row['odds_ratio_confounded']:.2f}",
        "Fisher p": f"{row['p_fisher_confounded']:.2g}",
        "at random (95%)": "{odds_ratio_random:.2f} ({random_low:.2f} to {random_high:.2f})".format(
            **row
        ),
        "`p_random`": f"{row['p_random']:.2g}",
        "given CNVprop": f"{row['odds_ratio_cnvprop']:.2f}",
        "`p_cnvprop`": f"{row['p_cnvprop']:.2g}",
    }


def main(arguments=None):
    smoke = make_parser(__doc__).parse_args(arguments).smoke
    directory = get_data_directory() / "autism"
    cohort = cnvstat.read(directory / "agp.cnv").filter(type="del")
    gene_file = "glist-hg18" if smoke else "hg18_refGene.txt.gz"
    for rule in ["disrupt"] if smoke else ["disrupt", "overlap"]:
        genes = cnvstat.read_genes(directory / gene_file, gene_hit=rule)
        autosomal = genes.table.filter(genes.table["chrom"].str.contains(r"^(chr)?\d+$"))
        table = cnvstat.enrich(
            cohort,
            genes=genes,
            sets=directory / "brain.gmt",
            case_only=True,
            people="controls",
            universe=genes.names.gather(autosomal["gene"].unique()).to_list(),
        )
        summary = "{n:,} controls {rule} {universe_hit:,} of {universe:,} autosomal genes"
        summary += ", whose median length is {universe_median_kb:.0f} kb."
        print("The deletions of", summary.format(rule=rule, **table.row(0, named=True)), end="\n\n")
        print_table(map(format_row, table.iter_rows(named=True)))


if __name__ == "__main__":
    run_script(main)
