#pragma once

#include "core/io/store.h"
#include "core/model/datum.h"
#include "core/model/format.h"
#include "core/model/ids.h"

namespace ckptview {

/// A name that Python would import to load a pickle.
struct Import {
    std::string module;
    std::string name;
    bool isCalled = false;
    /// What it returns is called in turn.
    bool resultIsCalled = false;
    /// It is given bytes to unpickle, and we could not read them.
    bool hidesPickle = false;
    /// `module` has one spelling for the modules that Python 3 and NumPy 2 renamed; this is the file's.
    std::string speltModule;

    std::string spelling() const { return (speltModule.empty() ? module : speltModule) + "." + name; }
};

enum class PartRole : std::uint8_t { Weights, Optimizer, State, Config, Log, Ignored };

std::string_view nameOf(PartRole role);

/// One file of a checkpoint, or of its folder.
struct Part {
    /// Relative to the checkpoint's folder.
    std::string name;
    PartRole role = PartRole::Weights;
    /// Why it is ignored, or could not be read.
    std::string note;
    /// What it is called in the checkpoint: "optimizer", "unet", "config". Shards have their index's,
    /// and weights that stand alone have none.
    std::string key;
    Location location;
    FileIdentity version;

    /// Null where it was not opened.
    FilePtr file;
    /// Null for JSON, and for bytes that only another part explains.
    const Format* format = nullptr;
    /// Its own content.
    ValueId root = kNoValue;
    /// Whether the checkpoint's root leads to that. Configs beside lone weights stay outside, so
    /// that the tensors' paths are bare.
    bool isInTree = true;
    Datum::Map metadata;
    std::vector<Import> imports;
    /// It lies in the archive that was opened, whose size holds its own.
    bool isMember = false;
};

} // namespace ckptview
