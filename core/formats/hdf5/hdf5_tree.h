#pragma once

#include "core/model/checkpoint.h"

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace ckptview::hdf5 {

/// A file's groups as dicts, whose members stand in the order in which they were made where that is known.
struct Tree {
    struct Attributes {
        /// The first way to the object.
        std::string path;
        Datum::Map values;
    };

    ValueId root = kNoValue;
    /// Only of the objects that have some.
    std::map<ValueId, Attributes> attributes;

    const Datum& attribute(Value object, std::string_view name) const;
};

/// What is damaged or not read goes to the checkpoint. Throws FormatError if nothing survives.
Tree readTree(const SourcePtr& bytes, Checkpoint& checkpoint);

/// Sorts a dict's entries, keeping the order of equals.
void sortEntries(
    Values& values, ValueId dict, const std::function<bool(const Member&, const Member&)>& isBefore);

} // namespace ckptview::hdf5
