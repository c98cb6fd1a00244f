#include "tests/support/readback.h"

#include "core/formats/registry.h"
#include "core/layouts/opening.h"
#include "core/numerics/tensor_reader.h"

#include <fmt/ranges.h>

namespace ckptview::test {
namespace {

QStringList pathsWhere(const Checkpoint& checkpoint, const std::function<bool(const AbsentData*)>& holds)
{
    QStringList paths;
    for (const auto& tensor : checkpoint.tensors) {
        if (holds(tensor.array->absence())) {
            paths << QString::fromStdString(tensor.path);
        }
    }
    paths.sort();
    return paths;
}

} // namespace

CheckpointPtr openBytes(std::string bytes)
{
    return openCheckpoint(memorySource(std::move(bytes)), "input");
}

std::string valueBytesOf(const Array& array)
{
    const TensorReader reader(array);
    std::string bytes(array.elements * reader.valueBytes(), '\0');
    reader.read(0, array.elements, reinterpret_cast<std::byte*>(bytes.data()));
    return bytes;
}

QStringList tensorsIn(const std::string& path)
{
    const auto checkpoint = openCheckpoint(path);
    QStringList lines;
    for (const auto& tensor : checkpoint->tensors) {
        const auto& array = *tensor.array;
        lines << QString::fromStdString(fmt::format(
                     "{} {} [{}] ", tensor.path, nameOf(array.dtype), fmt::join(array.shape, ",")))
                + QByteArray::fromStdString(valueBytesOf(array)).toHex();
    }
    lines.sort();
    return lines;
}

QStringList pathsAbsent(const Checkpoint& checkpoint, Absence why)
{
    return pathsWhere(
        checkpoint, [&](const AbsentData* absence) { return absence != nullptr && absence->why == why; });
}

QStringList pathsPresent(const Checkpoint& checkpoint)
{
    return pathsWhere(checkpoint, [](const AbsentData* absence) { return absence == nullptr; });
}

QString complaintsOf(const Checkpoint& checkpoint)
{
    std::string text;
    for (const auto& damage : checkpoint.damage) {
        text += damage.message + "\n";
    }
    for (const auto& warning : checkpoint.warnings) {
        text += warning + "\n";
    }
    for (const auto& tensor : checkpoint.tensors) {
        if (tensor.array->isDamaged()) {
            text += tensor.path + ": " + tensor.array->absence()->reason + "\n";
        }
    }
    return QString::fromStdString(text);
}

} // namespace ckptview::test
