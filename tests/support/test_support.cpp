#include "tests/support/test_support.h"

#include "core/io/file_source.h"

#include <QStringList>

#include <cstdio>

namespace ckptview::test {
namespace {

std::vector<TestFactory>& factories()
{
    static std::vector<TestFactory> all;
    return all;
}

} // namespace

bool registerTest(TestFactory factory)
{
    factories().push_back(std::move(factory));
    return true;
}

int runTests(int argc, char** argv)
{
    QStringList arguments(argv, argv + argc);
    const auto wanted = argc > 1 && arguments[1].startsWith("Test") ? arguments.takeAt(1) : QString();
    int failures = 0;
    bool ranAny = false;
    for (const auto& factory : factories()) {
        if (const auto test = factory(); wanted.isEmpty() || wanted == test->metaObject()->className()) {
            failures += QTest::qExec(test.get(), arguments);
            ranAny = true;
        }
    }
    if (!ranAny) {
        std::fprintf(stderr, "There is no test class %s\n", qPrintable(wanted));
    }
    return ranAny && failures == 0 ? 0 : 1;
}

std::string fixture(const std::string& name)
{
    return CKPTVIEW_SOURCE_DIR "/tests/fixtures/files/" + name;
}

std::string contentsOf(const std::string& path)
{
    return FileSource::open(path)->whole();
}

QString errorOf(const std::function<void()>& action)
{
    try {
        action();
    } catch (const std::exception& error) {
        return QString::fromUtf8(error.what());
    }
    return {};
}

Remedy remedyOf(const std::function<void()>& action)
{
    try {
        action();
    } catch (const Error& error) {
        return error.remedy();
    }
    return Remedy::None;
}

} // namespace ckptview::test
