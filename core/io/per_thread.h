#pragma once

#include <memory>

namespace ckptview {

void keepUntilThreadEnds(std::shared_ptr<void> object);

/// For `thread_local auto& buffer = madeForThread<Buffer>()`. MinGW frees a thread_local object before it
/// destroys it, so none may have a destructor.
template <class T>
T& madeForThread()
{
    const auto object = std::make_shared<T>();
    keepUntilThreadEnds(object);
    return *object;
}

} // namespace ckptview
