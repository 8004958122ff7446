"""The papers that the methods cite."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reference:
    key: str
    first_author: str  # as "Family, Given"
    title: str
    journal: str
    year: int
    volume: int
    pages: str
    doi: str | None
    other_authors: str = "others"  # as BibTeX joins them

    @property
    def text(self) -> str:
        names = [self.first_author, *filter(None, self.other_authors.split(" and "))]
        authors = ", ".join("et al" if name == "others" else _initials(name) for name in names)
        doi = f" doi:{self.doi}" if self.doi else ""
        return f"{authors}. {self.title}. {self.journal} {self.year};{self.volume}:{self.pages}.{doi}"

    @property
    def bibtex(self) -> str:
        fields = {
            "author": " and ".join(filter(None, [self.first_author, self.other_authors])),
            "title": f"{{{self.title}}}",  # the inner braces keep its capitals
            "journal": self.journal,
            "year": self.year,
            "volume": self.volume,
            "pages": self.pages.replace("-", "--"),
            "doi": self.doi,
        }
        lines = [f"  {name} = {{{value}}}" for name, value in fields.items() if value]
        return f"@article{{{self.key},\n" + ",\n".join(lines) + "\n}\n"


def _initials(name: str) -> str:
    family, _, given = name.partition(", ")
    return f"{family} {''.join(filter(str.isupper, given))}"


RANO_2 = Reference(
    "wen2023", "Wen, P. Y.",
    "RANO 2.0: update to the Response Assessment in Neuro-Oncology criteria for high- and low-grade gliomas in adults",
    "J Clin Oncol", 2023, 41, "5187-5199", "10.1200/JCO.23.01059",
)  # fmt: skip
RANO_2010 = Reference(
    "wen2010", "Wen, P. Y.",
    "Updated response assessment criteria for high-grade gliomas: Response Assessment in Neuro-Oncology working group",
    "J Clin Oncol", 2010, 28, "1963-1972", "10.1200/JCO.2009.26.3541",
)  # fmt: skip
RANO_RESECT = Reference(
    "karschnia2023", "Karschnia, P.",
    "Prognostic validation of a new classification system for extent of resection in glioblastoma: a report of the "
    "RANO resect group",
    "Neuro Oncol", 2023, 25, "940-954", "10.1093/neuonc/noac193",
)  # fmt: skip
AUTORANO = Reference(
    "chang2019", "Chang, K.",
    "Automatic assessment of glioma burden: a deep learning algorithm for fully automated volumetric and "
    "bidimensional measurement",
    "Neuro Oncol", 2019, 21, "1412-1422", "10.1093/neuonc/noz106",
)  # fmt: skip
BTRADS = Reference(
    "weinberg2018", "Weinberg, B. D.",
    "Management-based structured reporting of posttreatment glioma response with the Brain Tumor Reporting and Data "
    "System",
    "J Am Coll Radiol", 2018, 15, "767-771", None,
)  # fmt: skip
AI_VTRA = Reference(
    "zhang2025", "Zhang, J.",
    "Development and evaluation of automated artificial intelligence-based brain tumor response assessment in "
    "patients with glioblastoma",
    "AJNR Am J Neuroradiol", 2025, 46, "990-998", "10.3174/ajnr.A8580",
)  # fmt: skip
ANTS = Reference(
    "tustison2021", "Tustison, N. J.", "The ANTsX ecosystem for quantitative biological and medical imaging",
    "Sci Rep", 2021, 11, "9068", "10.1038/s41598-021-87564-6",
)  # fmt: skip
BRATS = Reference(
    "menze2015", "Menze, B. H.", "The Multimodal Brain Tumor Image Segmentation Benchmark (BRATS)",
    "IEEE Trans Med Imaging", 2015, 34, "1993-2024", "10.1109/TMI.2014.2377694",
)  # fmt: skip
REVERSE_KAPLAN_MEIER = Reference(
    "schemper1996", "Schemper, M.", "A note on quantifying follow-up in studies of failure time",
    "Control Clin Trials", 1996, 17, "343-346", "10.1016/0197-2456(96)00075-X", "Smith, T. L.",
)  # fmt: skip
PROPORTIONAL_HAZARDS = Reference(
    "grambsch1994", "Grambsch, P. M.", "Proportional hazards tests and diagnostics based on weighted residuals",
    "Biometrika", 1994, 81, "515-526", "10.1093/biomet/81.3.515", "Therneau, T. M.",
)  # fmt: skip
