#include "core/io/file_source.h"
#include "core/io/output_file.h"
#include "core/io/process.h"
#include "core/io/system.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#ifdef __linux__
#include <sys/resource.h>
#endif

#include <algorithm>
#include <thread>

using namespace ckptview;
using namespace ckptview::test;

/// What must hold on every operating system.
class TestSystem : public QObject {
    Q_OBJECT

private slots:
    void lowersOnlyTheThreadThatYields()
    {
#ifdef __linux__
        const int before = ::getpriority(PRIO_PROCESS, 0);
        int yielded = 0;
        std::thread([&] {
            yieldToMainThread();
            yieldToMainThread();
            yielded = ::getpriority(PRIO_PROCESS, 0);
        }).join();
        QCOMPARE(yielded, std::min(before + 10, 19));
        QCOMPARE(::getpriority(PRIO_PROCESS, 0), before);
#else
        QSKIP("Only Linux has a nice value for each thread");
#endif
    }

    void takesPathsApart_data()
    {
        QTest::addColumn<QString>("folder");
        QTest::addColumn<QString>("name");
        const auto row = [](const char* path, const char* folder, const char* name) {
            QTest::newRow(path) << folder << name;
        };
        row("a.pt", ".", "a.pt");
        row("a/b//c/", "a/b", "c");
        row("/a", "/", "a");
        row("/", "/", "");
        row("s3://bucket/key", "s3://bucket", "key");
        row("s3://bucket", "s3://bucket", "bucket");
        if (os::kIsWindows) {
            row(R"(C:\runs\a.pt)", R"(C:\runs)", "a.pt");
            row("C:/a.pt", "C:/", "a.pt");
            row("C:/", "C:/", "");
            row("C:a.pt", "C:", "a.pt");
            row("//server/share/a.pt", "//server/share", "a.pt");
            row("//server/share", "//server/share", "");
        } else {
            row(R"(C:\runs\a.pt)", ".", R"(C:\runs\a.pt)");
        }
    }

    void takesPathsApart()
    {
        QFETCH(QString, folder);
        QFETCH(QString, name);
        QCOMPARE(folderOf(QTest::currentDataTag()), folder.toStdString());
        QCOMPARE(fileNameOf(QTest::currentDataTag()), name.toStdString());
    }

    void joinsNames()
    {
        QCOMPARE(joinPath("a", "b"), "a/b");
        QCOMPARE(joinPath("/", "b"), "/b");
        QCOMPARE(joinPath("", "b"), "b");
        QCOMPARE(joinPath("a", "/b"), "/b");
        QCOMPARE(joinPath("s3://bucket", "c:d"), "s3://bucket/c:d");
        QCOMPARE(errorOf([] { pathInside("a", "C:/b"); }).contains("leads out"), os::kIsWindows);
    }

    void matchesWildcards()
    {
        for (const char* glob : {"*", "*.py", "a*b*y", "a/?[0-9].py", "a/[!c]1.*", "a/[]b]1.py**"}) {
            QVERIFY2(matchesGlob(glob, "a/b1.py"), glob);
        }
        for (const char* glob : {"", "*.p", "b*", "a/b[2-9].py", "a/[!b]1.py", "a/[b1.py", "a/b1.py?"}) {
            QVERIFY2(!matchesGlob(glob, "a/b1.py"), glob);
        }
    }

    void usesLongAndForeignNames()
    {
        const ScratchFolder scratch;
        const auto folder = scratch.path(std::string(150, 'a') + "/模型/" + std::string(150, 'b'));
        makeFolders(folder);
        writeFile(folder + "/größe😀.pt", "bytes");
        QCOMPARE(listFolder(folder), std::vector<std::string>{"größe😀.pt"});
        QCOMPARE(FileSource::open(folder + "/größe😀.pt")->whole(), "bytes");
        QVERIFY(
            errorOf([&] { makeFolders(folder + "/größe😀.pt/inner"); }).contains("cannot make the folder"));
        QVERIFY(errorOf([&] { FileSource::open(folder); }).contains("it is a folder"));
    }

    void letsAnOpenFileBeReplaced()
    {
        const ScratchFolder scratch;
        const auto path = scratch.write("last.pt", "old");
        const auto file = FileSource::open(path);
        QCOMPARE(file->whole(), "old");
        // As Python's os.replace does it.
        QVERIFY(os::rename(scratch.write("next.pt", "new"), path));
        QVERIFY(errorOf([&] { file->verifyUnchanged(); }).contains("was overwritten"));
    }

    void leavesNothingOfAnUnfinishedOutput()
    {
        const ScratchFolder scratch;
        const auto path = scratch.write("out.pt", "old");
        for (const bool isSetAside : {false, true}) {
            {
                OutputFile output(path);
                output.reserve(3);
                output.append("new");
                QCOMPARE(output.readBack()->whole(), "new");
                if (isSetAside) {
                    output.setAside();
                }
            }
            QCOMPARE(listFolder(folderOf(path)), std::vector<std::string>{"out.pt"});
            QCOMPARE(contentsOf(path), "old");
        }
    }
};

CKPTVIEW_TEST(TestSystem)
#include "system_test.moc"
