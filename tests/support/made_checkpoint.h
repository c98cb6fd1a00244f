#pragma once

#include "core/analysis/survey.h"

#include <QString>

namespace ckptview::test {

template <class T>
SourcePtr sourceOf(const std::vector<T>& values)
{
    return memorySource(std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)));
}

/// A vector, unless a shape is given.
template <class T>
Array arrayOf(DType dtype, const std::vector<T>& values, const Shape& shape = {})
{
    return stridedArray(dtype, shape.empty() ? Shape{values.size()} : shape, {sourceOf(values)});
}

/// A checkpoint from JSON, in which single quotes stand for double ones and a string that starts
/// with @ is a tensor: "@[SHAPE] [DTYPE] [#TIE] [= VALUE...]", as in "@2x3 float16 #embedding = 1 nan".
/// The dtype is float32 and the values count from 1 unless given; too few values repeat. Tensors
/// with the same #TIE share their storage. The words "lost" and "meta" leave out the values.
std::shared_ptr<Checkpoint> madeCheckpoint(const QString& json);
SurveyPtr madeSurvey(const QString& json, const SurveyOptions& options = {});

/// Qt's macro hides that member's name from the tests.
inline const std::vector<Slot>& slotsOf(const ParamGroup& group)
{
    const auto& [settings, members] = group;
    return members;
}

/// The text of each item, joined by spaces, so that a failed comparison is easy to read.
template <class Items, class Text>
QString spaced(const Items& items, Text textOf)
{
    std::string text;
    for (const auto& item : items) {
        text += (text.empty() ? "" : " ") + std::string(std::invoke(textOf, item));
    }
    return QString::fromStdString(text);
}

} // namespace ckptview::test
