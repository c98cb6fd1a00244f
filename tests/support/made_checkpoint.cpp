#include "tests/support/made_checkpoint.h"

#include "core/formats/format_table.h"
#include "core/formats/json.h"
#include "core/formats/tensor_listing.h"
#include "core/io/text.h"
#include "core/numerics/decode.h"

#include <cstring>
#include <map>

namespace ckptview::test {
namespace {

Array madeArray(std::string_view description, std::map<std::string, SourcePtr>& ties)
{
    const auto words = split(description, ' ');
    Shape shape;
    for (const auto size : split(words.front().substr(1), 'x')) {
        if (const auto number = parseUnsigned(size)) {
            shape.push_back(*number);
        }
    }
    auto dtype = DType::Float32;
    SourcePtr own;
    auto* source = &own;
    std::vector<double> values;
    for (bool inValues = false; const auto word : words) {
        if (inValues) {
            values.push_back(QByteArray::fromStdString(std::string(word)).toDouble());
        } else if (word == "lost" || word == "meta") {
            return absentArray(dtype, shape, word == "lost" ? Absence::Truncated : Absence::NotSaved, "gone");
        } else if (word.starts_with('#')) {
            source = &ties[std::string(word)];
        }
        dtype = dtypeNamed(word).value_or(dtype);
        inValues = inValues || word == "=";
    }

    const auto bytes = elementBytes(dtype);
    std::vector<std::byte> stored(elementCount(shape) * bytes);
    for (std::size_t i = 0; i * bytes < stored.size(); ++i) {
        const double value = values.empty() ? static_cast<double>(i + 1) : values[i % values.size()];
        if (isFloat(dtype)) {
            castFloats(
                DType::Float64, reinterpret_cast<const std::byte*>(&value), 1, dtype, &stored[i * bytes]);
        } else {
            const auto whole = static_cast<std::int64_t>(value);
            std::memcpy(&stored[i * bytes], &whole, bytes);
        }
    }
    if (!*source) {
        *source = sourceOf(stored);
    }
    return stridedArray(dtype, shape, {*source});
}

} // namespace

std::shared_ptr<Checkpoint> madeCheckpoint(const QString& json)
{
    auto checkpoint = std::make_shared<Checkpoint>();
    checkpoint->path = "made.pt";
    checkpoint->format = &formatNamed("pytorch");
    auto& values = checkpoint->values;
    checkpoint->rootId = parseJson(QString(json).replace('\'', '"').toStdString(), values);
    std::map<std::string, SourcePtr> ties;
    for (ValueId id{}; id < values.size(); ++id) {
        if (values[id].text().starts_with('@')) {
            values.become(id, values.addTensor(madeArray(values[id].text(), ties)));
        }
    }
    checkpoint->addPart({.name = checkpoint->path, .format = checkpoint->format, .root = checkpoint->rootId});
    listTensors(*checkpoint);
    return checkpoint;
}

SurveyPtr madeSurvey(const QString& json, const SurveyOptions& options)
{
    return surveyOf(madeCheckpoint(json), options);
}

} // namespace ckptview::test
