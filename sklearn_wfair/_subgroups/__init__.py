"""The search for subgroups, such as older women, that are treated unlike everyone else."""

from sklearn_wfair._subgroups._conditions import Attribute as Attribute
from sklearn_wfair._subgroups._conditions import TooManyCandidatesError as TooManyCandidatesError
from sklearn_wfair._subgroups._conjunctions import SearchSpace as SearchSpace
from sklearn_wfair._subgroups._conjunctions import (
    refuse_too_many_columns as refuse_too_many_columns,
)
from sklearn_wfair._subgroups._format import StoredFinding as StoredFinding
from sklearn_wfair._subgroups._format import StoredSubgroupSearch as StoredSubgroupSearch
from sklearn_wfair._subgroups._format import open_subgroups_of_review as open_subgroups_of_review
from sklearn_wfair._subgroups._page import CAUTION as CAUTION
from sklearn_wfair._subgroups._page import sentences_for_verdict as sentences_for_verdict
from sklearn_wfair._subgroups._page import subgroup_document as subgroup_document
from sklearn_wfair._subgroups._page import subgroup_table as subgroup_table
from sklearn_wfair._subgroups._plot import SubgroupDisplay as SubgroupDisplay
from sklearn_wfair._subgroups._search import MAX_CONDITIONS as MAX_CONDITIONS
from sklearn_wfair._subgroups._search import MIN_SIZE as MIN_SIZE
from sklearn_wfair._subgroups._search import N_NULL_TABLES as N_NULL_TABLES
from sklearn_wfair._subgroups._search import SubgroupSearch as SubgroupSearch
from sklearn_wfair._subgroups._search import find_subgroups as find_subgroups
from sklearn_wfair._subgroups._searcher import SearchedRequirement as SearchedRequirement
from sklearn_wfair._subgroups._searcher import SearchTarget as SearchTarget
from sklearn_wfair._subgroups._searcher import SubgroupSearcher as SubgroupSearcher
from sklearn_wfair._subgroups._searcher import read_attributes as read_attributes
