#include "core/conventions/frameworks.h"

namespace ckptview {

/// What a pickle may import. One list for all libraries, so that it can be audited as a whole.
Conventions pythonConventions()
{
    return {{
        // Python 3's, and the names that Python 2 and protocol 2 have for them.
        {Term::StandardModule,
            "abc aifc antigravity anydbm argparse array ast asynchat asyncio asyncore atexit base64 "
            "basehttpserver bdb binascii bisect builtins bz2 calendar cgi cgihttpserver cgitb cmath cmd "
            "code codecs codeop collections commands compileall compression concurrent configparser "
            "contextlib contextvars cookielib copy copyreg cpickle cprofile crypt csv ctypes curses "
            "dataclasses datetime dbm decimal difflib dis distutils doctest email encodings ensurepip enum "
            "faulthandler fcntl filecmp fileinput fnmatch fractions ftplib functools gc getopt getpass "
            "gettext glob grp gzip hashlib heapq hmac html http httplib idlelib imaplib imp importlib "
            "inspect io ipaddress itertools json lib2to3 linecache locale logging lzma mailbox mailcap "
            "marshal math mimetypes mmap modulefinder msvcrt multiprocessing netrc nntplib nt ntpath "
            "operator optparse os pathlib pdb pickle pickletools pipes pkgutil platform plistlib popen2 "
            "poplib posix posixpath posixsubprocess pprint profile pstats pty pwd py_compile pyclbr pydoc "
            "queue random re readline resource rlcompleter runpy sched secrets select selectors shelve "
            "shlex shutil signal simplehttpserver simplexmlrpcserver site smtpd smtplib socket "
            "socketserver sqlite3 ssl stat statistics string struct subprocess sys sysconfig syslog "
            "tarfile telnetlib tempfile termios test textwrap thread threading time timeit tkinter "
            "tokenize tomllib trace traceback tracemalloc tty turtle types typing unittest urllib urllib2 "
            "uu uuid venv warnings wave weakref webbrowser winapi winreg wsgiref xml xmlrpc xmlrpclib "
            "zipapp zipfile zipimport zlib zoneinfo frozen_importlib frozen_importlib_external "
            "sitebuiltins osx_support aix_support"},
        {Term::DataConstructor,
            "builtins.set builtins.frozenset builtins.list builtins.dict builtins.tuple builtins.bytes "
            "builtins.bytearray builtins.complex builtins.slice builtins.range builtins.xrange "
            "builtins.int builtins.long builtins.float builtins.bool builtins.str builtins.unicode "
            "builtins.object builtins.getattr builtins.Ellipsis _codecs.encode copyreg._reconstructor "
            "copyreg.__newobj__ copyreg.__newobj_ex__ collections.OrderedDict collections.defaultdict "
            "collections.Counter collections.deque argparse.Namespace types.SimpleNamespace "
            "functools.partial array.array array._array_reconstructor re._compile decimal.Decimal "
            "fractions.Fraction uuid.UUID uuid.SafeUUID random.Random datetime.datetime datetime.date "
            "datetime.time datetime.timedelta datetime.timezone typing.Any typing.List typing.Dict "
            "typing.Tuple typing.Optional typing.Union _operator.getitem operator.getitem "
            "logging.getLogger _io.BytesIO _io.StringIO io.BytesIO io.StringIO collections.ChainMap "
            "collections.UserDict collections.UserList collections.UserString time.struct_time "
            "types.GenericAlias builtins.type builtins.NotImplemented os.stat_result os.terminal_size "
            "itertools.count ipaddress.IPv4Address ipaddress.IPv6Address datetime.tzinfo zoneinfo.ZoneInfo "
            "zoneinfo.ZoneInfo._unpickle UserDict.IterableUserDict UserList.UserList UserString.UserString "
            "pandas.core.indexes.base._new_Index pandas.core.indexes.datetimes._new_DatetimeIndex "
            "pandas._libs.internals._unpickle_block pandas._libs.arrays.__pyx_unpickle_NDArrayBacked "
            "pandas._libs.tslibs.timestamps._unpickle_timestamp "
            "pandas._libs.tslibs.timedeltas._timedelta_unpickle numpy.dtype numpy.ndarray "
            "numpy.core.multiarray._reconstruct numpy.core.multiarray.scalar "
            "numpy.core.numeric._frombuffer numpy.ma.core._mareconstruct "
            "numpy.random._pickle.__randomstate_ctor numpy.random._pickle.__generator_ctor "
            "numpy.random._pickle.__bit_generator_ctor "
            "numpy.random.bit_generator.__pyx_unpickle_SeedSequence torch.Size torch.device torch.Tensor "
            "torch.Generator torch.serialization._get_layout torch.storage._load_from_bytes "
            "torch.nn.parameter.Parameter torch.nn.parameter.Buffer "
            "torch.nn.backends.thnn._get_thnn_function_backend "
            "torch.nested._internal.nested_tensor._rebuild_njt "
            "torch.distributed.remote_device._remote_device "
            "deepspeed.utils.tensor_fragment.fragment_address numpy.matrix "
            "joblib.numpy_pickle.NumpyArrayWrapper joblib.numpy_pickle.NDArrayWrapper "
            "joblib.numpy_pickle.ZNDArrayWrapper jax._src.array._reconstruct_array "
            "jax._src.device_array.reconstruct_device_array "
            "sklearn.externals.joblib.numpy_pickle.NumpyArrayWrapper sklearn.neighbors._kd_tree.newObj "
            "sklearn.neighbors._ball_tree.newObj sklearn.metrics._dist_metrics.newObj"},
        {Term::ActingPackage,
            "requests httpx aiohttp urllib3 paramiko pexpect psutil pip setuptools sh fabric"},
    }};
}

} // namespace ckptview
