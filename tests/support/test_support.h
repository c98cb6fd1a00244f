#pragma once

#include "core/io/error.h"

#include <QObject>
#include <QString>
#include <QTest>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace ckptview::test {

using TestFactory = std::function<std::unique_ptr<QObject>()>;

/// Several test classes share one program, to keep builds short. Returns true, for the macro below.
bool registerTest(TestFactory factory);
/// Runs the class that the first argument names, or all; the other arguments go to QtTest.
int runTests(int argc, char** argv);

/// A path under tests/fixtures/files.
std::string fixture(const std::string& name);
std::string contentsOf(const std::string& path);

/// The message of the exception that `action` throws, or "" if it throws none.
QString errorOf(const std::function<void()>& action);
/// The way out that the Error from `action` offers.
Remedy remedyOf(const std::function<void()>& action);

} // namespace ckptview::test

/// Ends a test file, before its `#include "NAME.moc"`. CMake makes a ctest test of each use.
#define CKPTVIEW_TEST(Class)                                                                                 \
    [[maybe_unused]] static const bool kRegistered##Class =                                                  \
        ckptview::test::registerTest([] { return std::make_unique<Class>(); });
