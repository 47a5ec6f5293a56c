from .core.classes import ClassAverages as ClassAverages
from .core.errors import InputError as InputError
from .core.lines import Lines as Lines
from .core.lines import Mark as Mark
from .core.outline import Outline as Outline
from .core.transform import Transform as Transform
from .core.volume import Volume as Volume

__version__: str
