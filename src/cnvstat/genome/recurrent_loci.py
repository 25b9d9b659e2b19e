"""The built-in table of recurrent CNV loci.

The positions are those of the recurrent regions in ClinGen's region curation list of 2026-04-25
(clinicalgenome.org; CC0). Rehm et al. (2015), N Engl J Med 372:2235, describe ClinGen.
"""

import polars as pl

from cnvstat.errors import InputError
from cnvstat.genome.chromosomes import Chromosomes

_BUILDS = "hg19", "hg38"
# The name, the chromosome, and the closed, 1-based interval on each of `_BUILDS`.
_LOCI = [
    ("1q21.1 TAR (RBM8A)", "1", 145_386_507, 145_748_064, 145_686_999, 146_048_495),
    ("1q21.1 distal (GJA5)", "1", 146_577_486, 147_394_506, 147_105_904, 147_917_509),
    ("2p11.2 (EIF2AK3)", "2", 88_295_146, 89_057_586, 87_995_627, 88_758_069),
    ("2q11.2 (TMEM127)", "2", 96_739_012, 97_671_429, 96_073_264, 97_005_692),
    ("2q13 proximal (NPHP1)", "2", 110_862_108, 110_983_703, 110_104_531, 110_228_181),
    ("2q13 distal (BCL2L11)", "2", 111_392_193, 113_104_742, 110_634_616, 112_347_165),
    ("2q21.1 (ARHGEF4)", "2", 131_477_509, 131_929_693, 130_719_936, 131_172_120),
    ("3q29 (DLG1)", "3", 195_756_054, 197_344_662, 196_029_183, 197_617_791),
    ("5q35 Sotos (NSD1)", "5", 175_728_979, 177_047_793, 176_301_976, 177_620_792),
    ("7q11.23 Williams-Beuren (ELN)", "7", 72_744_455, 74_142_511, 73_330_452, 74_728_173),
    ("7q11.23 distal (HIP1)", "7", 75_158_048, 76_063_176, 75_528_718, 76_433_859),
    ("8p23.1 (GATA4)", "8", 8_100_064, 11_766_329, 8_242_542, 11_908_820),
    ("10q11.2 C-D", "10", 49_389_703, 51_053_583, 48_181_660, 49_845_537),
    ("10q22.3q23.2 (BMPR1A)", "10", 81_682_843, 88_739_388, 79_923_087, 86_979_631),
    ("11q13.2q13.4 (SHANK2)", "11", 67_763_646, 71_236_931, 67_996_175, 71_525_885),
    ("13q12.12 (SACS)", "13", 23_544_582, 24_881_361, 22_970_443, 24_307_222),
    ("15q11.2 BP1-BP2 (NIPA1)", "15", 22_832_519, 23_090_897, 22_782_170, 23_040_134),
    ("15q11.2q13 Prader-Willi/Angelman", "15", 23_747_996, 28_379_874, 23_465_365, 28_134_728),
    ("15q13 BP3-BP4 (APBA2)", "15", 29_156_959, 30_368_990, 28_916_886, 30_076_787),
    ("15q13.3 BP4-BP5", "15", 31_192_889, 32_445_405, 30_900_686, 32_153_204),
    ("15q13.3 CHRNA7", "15", 32_019_621, 32_445_405, 31_727_418, 32_153_204),
    ("15q13.3q14 BP5-BP6 (GREM1)", "15", 32_925_116, 34_671_002, 32_607_508, 34_378_801),
    ("15q24 A-C", "15", 72_963_715, 75_508_312, 72_671_374, 75_215_971),
    ("15q24 C-D (SIN3A)", "15", 75_631_787, 75_972_909, 75_339_446, 75_680_568),
    ("15q25.2 proximal (RPS17)", "15", 83_199_987, 84_714_733, 82_534_140, 84_045_981),
    ("15q25.2q25.3 distal", "15", 85_139_652, 85_713_001, 84_596_421, 85_169_770),
    ("16p13.11 (MYH11)", "16", 15_511_711, 16_292_265, 15_417_854, 16_198_408),
    ("16p12.3 (XYLT1)", "16", 16_856_796, 18_167_400, 16_762_939, 18_073_544),
    ("16p12.2 distal (OTOA)", "16", 21_570_113, 21_740_423, 21_558_792, 21_729_102),
    ("16p12.2 proximal (EEF2K)", "16", 21_948_445, 22_430_804, 21_937_124, 22_419_483),
    ("16p11.2 distal BP2-BP3 (SH2B1)", "16", 28_822_635, 29_046_499, 28_811_314, 29_035_178),
    ("16p11.2 proximal BP4-BP5 (TBX6)", "16", 29_649_997, 30_199_852, 29_638_676, 30_188_531),
    ("17p12 HNPP/CMT1A (PMP22)", "17", 14_097_915, 15_422_952, 14_194_598, 15_519_638),
    ("17p11.2 Smith-Magenis (RAI1)", "17", 16_810_028, 20_213_202, 16_906_714, 20_309_889),
    ("17q11.2 (NF1)", "17", 29_036_626, 30_328_268, 30_780_079, 31_937_008),
    ("17q12 RCAD (HNF1B)", "17", 34_815_072, 36_192_489, 36_458_167, 37_854_616),
    ("17q21.31 Koolen-de Vries (KANSL1)", "17", 43_705_166, 44_164_880, 45_627_800, 46_087_514),
    ("17q23.1q23.2 (TBX4)", "17", 58_113_002, 60_275_809, 60_035_641, 62_198_448),
    ("22q11.21 cat eye (CECR2)", "22", 17_392_953, 18_591_860, 16_912_063, 18_109_094),
    ("22q11.2 A-D (TBX1)", "22", 18_912_231, 21_465_672, 18_924_718, 21_111_383),
    ("22q11.2 B-D (CRKL)", "22", 20_731_986, 21_465_672, 20_377_696, 21_111_383),
    ("22q11.2 distal D-E", "22", 21_917_117, 22_963_077, 21_562_828, 22_620_608),
    ("22q11.2 distal E-F", "22", 23_119_414, 23_649_111, 22_776_924, 23_306_924),
    ("22q11.2 distal F-G (SMARCB1)", "22", 23_831_202, 24_632_821, 23_489_015, 24_236_853),
    ("Xp22.31 (STS)", "X", 6_455_812, 8_124_954, 6_537_771, 8_156_913),
    ("Xp11.22p11.23 (SHROOM4)", "X", 48_306_152, 52_103_258, 48_447_780, 52_444_264),
    ("Xq28 (GDI1)", "X", 153_624_564, 153_783_898, 154_396_223, 154_555_683),
    ("Xq28 int22h (RAB39B)", "X", 154_118_603, 154_564_401, 154_890_328, 155_335_092),
]


def has_recurrent_loci(chromosomes: Chromosomes) -> bool:
    """Return whether the calls fit one build alone, and the table has loci on their chromosomes."""
    is_shared = any(row[1] in chromosomes.names for row in _LOCI)
    return is_shared and chromosomes.builds in [(build,) for build in _BUILDS]


def get_recurrent_loci(chromosomes: Chromosomes, file_flag: str) -> pl.DataFrame:
    """Return the columns chrom, start, end and name on the build of `chromosomes`.

    Raises:
        InputError: If the build is unknown or not in the table. It suggests a file as `file_flag`.
    """
    builds = chromosomes.builds
    if len(builds) != 1 or builds[0] not in _BUILDS:
        fitted = " or ".join(reversed(builds)) or "no human build"
        is_ambiguous = bool(set(builds) & set(_BUILDS))
        remedy = "State the build with --build" if is_ambiguous else "Use convert --liftover"
        raise InputError(
            f"The built-in loci require calls on hg19 or hg38, and the calls fit {fitted}. "
            f"{remedy}, or pass a file of loci as {file_flag}."
        )
    bounds = [f"{build}_{bound}" for build in _BUILDS for bound in ("start", "end")]
    table = pl.DataFrame(_LOCI, ["name", "chrom", *bounds], orient="row")
    return table.select("chrom", start=f"{builds[0]}_start", end=f"{builds[0]}_end", name="name")
