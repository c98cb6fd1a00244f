#include "core/model/recipe.h"

#include "core/io/limits.h"

#include <algorithm>

namespace ckptview {

namespace {

enum class DatumForm : std::uint8_t { Blank, Flag, Signed, Unsigned, Real, Text, List, Map };

const Checkpoint* storedUnder(const Checkpoint& checkpoint)
{
    return checkpoint.decoding.stored ? checkpoint.decoding.stored.get() : &checkpoint;
}

template <class T>
T takenAs(WireReader& in)
{
    T value{};
    takeValue(in, value);
    return value;
}

Datum takeDatum(WireReader& in, std::uint64_t depth)
{
    in.require(depth <= 2 * limits::kNesting);
    switch (static_cast<DatumForm>(in.number(static_cast<std::uint64_t>(DatumForm::Map)))) {
    case DatumForm::Blank: return static_cast<Blank>(in.number(static_cast<std::uint64_t>(Blank::Pending)));
    case DatumForm::Flag: return takenAs<bool>(in);
    case DatumForm::Signed: return takenAs<std::int64_t>(in);
    case DatumForm::Unsigned: return in.number();
    case DatumForm::Real: return Real{in.real(), static_cast<DType>(in.number(allDTypes().size() - 1))};
    case DatumForm::Text: return in.text();
    case DatumForm::List: {
        Datum::List list;
        for (auto left = in.count(sizeof(Datum)); left > 0; --left) {
            list.push_back(takeDatum(in, depth + 1));
        }
        return list;
    }
    case DatumForm::Map: break;
    }
    Datum::Map map;
    for (auto left = in.count(sizeof(Datum::Map::value_type)); left > 0; --left) {
        const auto key = in.text();
        map.emplace_back(key, takeDatum(in, depth + 1));
    }
    return map;
}

} // namespace

const Host* hostOf(const Checkpoint& checkpoint)
{
    const auto& parts = storedUnder(checkpoint)->parts;
    const auto hosted = std::ranges::find_if(
        parts, [](const Part& part) { return part.location && part.location.store->host() != nullptr; });
    const auto* host = hosted == parts.end() ? nullptr : hosted->location.store->host();
    const auto& adapter = checkpoint.decoding.adapter;
    return adapter && hostOf(*adapter) != host ? nullptr : host;
}

std::uint64_t digestOf(std::string_view bytes, std::uint64_t earlier)
{
    // FNV-1a
    auto digest = earlier ^ 0xcbf29ce484222325;
    for (const char byte : bytes) {
        digest = (digest ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    }
    return digest;
}

std::uint64_t versionsOf(const Checkpoint& checkpoint)
{
    std::uint64_t digest = 0;
    for (const auto& file : checkpoint.files()) {
        // Not the device: each node of a cluster numbers a shared disk in its own way.
        const auto& version = file->identity();
        digest = digestOf(toWire(version.inode, version.sizeBytes, version.modifiedNanoseconds), digest);
    }
    return digest;
}

CheckpointRecipe recipeOf(const Checkpoint& checkpoint)
{
    const auto filesOf = [](const Checkpoint& each) {
        return CheckpointRecipe::Files{storedUnder(each)->path, versionsOf(*storedUnder(each))};
    };
    const auto& decoding = checkpoint.decoding;
    CheckpointRecipe recipe{filesOf(checkpoint), decoding.stored != nullptr,
        decoding.adapter ? std::optional(filesOf(*decoding.adapter)) : std::nullopt, decoding.adaptedNetwork};
    for (const auto& tensor : checkpoint.tensors) {
        recipe.index = digestOf(toWire(tensor.path, tensor.array->dtype, tensor.array->shape), recipe.index);
    }
    return recipe;
}

void putValue(WireWriter& out, const Datum& datum)
{
    const auto putAs = [&](DatumForm form, const auto* value) {
        if (value != nullptr) {
            putValue(out, std::tie(form, *value));
        }
    };
    putAs(DatumForm::Blank, datum.get<Blank>());
    putAs(DatumForm::Flag, datum.get<bool>());
    putAs(DatumForm::Signed, datum.get<std::int64_t>());
    putAs(DatumForm::Unsigned, datum.get<std::uint64_t>());
    putAs(DatumForm::Text, datum.get<std::string>());
    putAs(DatumForm::List, datum.get<Datum::List>());
    putAs(DatumForm::Map, datum.get<Datum::Map>());
    if (const auto* real = datum.get<Real>()) {
        putValue(out, std::tuple(DatumForm::Real, real->value, real->dtype));
    }
}

void takeValue(WireReader& in, Datum& datum)
{
    datum = takeDatum(in, 0);
}

} // namespace ckptview
