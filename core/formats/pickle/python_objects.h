#pragma once

#include "core/model/value.h"

#include <map>
#include <string_view>

namespace ckptview {

/// Such a function calls its first argument.
bool rebuildsJaxArray(std::string_view global);

/// Turns the calls that only rebuild data, in the standard library, NumPy, JAX and OmegaConf, into that data.
class PythonObjects {
public:
    explicit PythonObjects(Values& values)
        : m_values(values)
    {
    }

    /// A string that is left on disk until finish(), in case it turns out to be an array's bytes.
    ValueId addLongText(SourcePtr bytes);
    /// kNoValue if the call is not one of those.
    ValueId call(const std::string& global, Value arguments);
    void setState(ValueId target, Value state);
    void finish();

private:
    struct LongText {
        SourcePtr bytes;
        bool isData = false;
    };

    ValueId callStandard(const std::string& global, Value arguments);
    ValueId callNumpy(const std::string& global, Value arguments);
    ValueId describedAs(const std::string& global, Value arguments, std::string text);
    ValueId copyOf(Kind kind, Value container);
    ValueId dictOf(Value entries);
    /// Bytes, or a Python 2 string, which may be either.
    SourcePtr bytesOf(Value value);
    ValueId latin1Bytes(Value text);
    ValueId arrayOfState(Value state);
    ValueId numpyArray(Value dtype, const Shape& shape, Shape strides, Value data);

    Values& m_values;
    std::map<ValueId, LongText> m_longTexts;
    std::map<ValueId, SourcePtr> m_latin1Bytes;
};

} // namespace ckptview
