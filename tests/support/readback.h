#pragma once

#include "core/model/checkpoint.h"

#include <QStringList>

namespace ckptview::test {

CheckpointPtr openBytes(std::string bytes);

/// An array's values, as TensorReader gives them.
std::string valueBytesOf(const Array& array);
/// Each tensor's path, dtype, shape and values, sorted.
QStringList tensorsIn(const std::string& path);
/// The paths of the tensors that are absent for this reason, sorted.
QStringList pathsAbsent(const Checkpoint& checkpoint, Absence why);
/// The paths of the tensors that have values, sorted.
QStringList pathsPresent(const Checkpoint& checkpoint);
/// Every report of damage, every warning, and why each damaged tensor is absent.
QString complaintsOf(const Checkpoint& checkpoint);

} // namespace ckptview::test

/// Fails with the whole text, which QVERIFY would not show.
#define VERIFY_CONTAINS(text, part)                                                                          \
    do {                                                                                                     \
        const QString& wholeText = text;                                                                     \
        QVERIFY2(wholeText.contains(part), qPrintable(wholeText));                                           \
    } while (false)
