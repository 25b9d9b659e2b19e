"""The command `plink`, which has PLINK's own flags, log and output files."""

import inspect
import logging
from collections.abc import Callable
from typing import Annotated, Any

from cyclopts import Parameter

from cnvstat.cli.parameters import build_flag_parameters, with_parameters
from cnvstat.cli.terminal import TerminalHandler
from cnvstat.events import logger
from cnvstat.plink_compat.checks import raise_unknown_flag
from cnvstat.plink_compat.flags import Flags


def build_plink_function() -> Callable[..., None]:
    """Return the function from whose signature and docstring cyclopts builds the command."""

    def run_plink(*unknown: str, **flags: Any) -> None:
        """Run PLINK 1.07's CNV commands, with its flags and its output files."""
        from cnvstat.plink_compat.run import plink

        if unknown:
            raise_unknown_flag(unknown[0])
        handler = logging.NullHandler() if flags.get("silent") else TerminalHandler()
        logger.addHandler(handler)
        try:
            plink(**flags)
        finally:
            logger.removeHandler(handler)

    annotation = Annotated[str, Parameter(allow_leading_hyphen=True, show=False)]
    parameters = [
        inspect.Parameter("unknown", inspect.Parameter.VAR_POSITIONAL, annotation=annotation),
        *build_flag_parameters(Flags.get_options()),
    ]
    return with_parameters(run_plink, parameters)
