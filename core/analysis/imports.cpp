#include "core/analysis/imports.h"

#include "core/conventions/terms.h"
#include "core/io/text.h"

namespace ckptview {
namespace {

bool isStandardModule(std::string_view module)
{

    auto top = lowered(module.substr(0, module.find('.')));
    top.erase(0, top.find_first_not_of('_'));
    return isTerm(Term::StandardModule, top);
}

bool isDataConstructor(const Import& import)
{

    const auto& module = import.module;
    const auto& name = import.name;
    if (isTerm(Term::DataConstructor, module + "." + name)) {
        return true;
    }
    // A dotted name reaches through attributes, to anything at all.
    if (contains(name, ".")) {
        return false;
    }
    const bool isClass = !name.empty() && name.front() >= 'A' && name.front() <= 'Z';
    if (module == "torch") {
        return name.ends_with("Storage") || name.ends_with("Tensor")
            || (!import.isCalled && (dtypeNamed(name) || name.starts_with("per_")));
    }
    if (module == "ml_dtypes") {
        return !import.isCalled && dtypeNamed(name);
    }
    if (module.starts_with("sklearn.")) {
        return name.starts_with("__pyx_unpickle_");
    }
    if (module == "torch.return_types") {
        return !name.starts_with('_') && name != "pytree_register_structseq";
    }
    if (module == "pathlib" || module.starts_with("pathlib.")) {
        return name.ends_with("Path");
    }
    if (module == "torch._utils" || module == "torch._tensor") {
        return name.starts_with("_rebuild_");
    }
    if (module == "torch.jit._pickle") {
        return name.starts_with("build_") || name == "restore_type_tag";
    }
    if (module == "torch.storage") {
        return name.ends_with("Storage");
    }
    if (module.starts_with("torch.distributed.checkpoint.")) {
        return isClass || name == "_StorageInfo" || name == "_MEM_FORMAT_ENCODING";
    }
    return isClass
        && (module.starts_with("torch.nn.modules.") || module.starts_with("torch.optim.")
            || module.starts_with("numpy.dtypes"));
}

/// Classes and packages outside the standard library whose very construction acts on the system.
bool isKnownToAct(const Import& import)
{
    return isTerm(Term::ActingPackage, import.module.substr(0, import.module.find('.')))
        || import.module.starts_with("numpy.lib.") || import.module.starts_with("torch.package")
        || import.name.ends_with("Popen") || import.name.starts_with("PyTorchFile");
}

} // namespace

ImportVerdict judgeImport(const Import& import)
{
    if (import.resultIsCalled || import.hidesPickle) {
        return ImportVerdict::RunsCode;
    }
    if (isDataConstructor(import)) {
        return ImportVerdict::Data;
    }
    if (!import.isCalled) {
        return ImportVerdict::Custom;
    }
    // In "Outer.Inner" every part must be a class, or it could be "os.Something" reached through a module.
    const bool isClass = std::ranges::all_of(split(import.name, '.'), [](std::string_view part) {
        const auto first = part.find_first_not_of('_');
        return first != std::string_view::npos && part[first] >= 'A' && part[first] <= 'Z';
    });
    return isClass && !isStandardModule(import.module) && !isKnownToAct(import) ? ImportVerdict::Custom
                                                                                : ImportVerdict::RunsCode;
}

} // namespace ckptview
