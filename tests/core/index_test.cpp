#include "core/formats/registry.h"
#include "core/formats/safetensors_header.h"
#include "core/layouts/opening.h"
#include "tests/support/readback.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

using namespace ckptview;
using namespace std::string_literals;

/// How an index is parsed and held.
class TestIndex : public QObject {
    Q_OBJECT

    /// moc cannot read raw strings.
    static std::string doubleQuoted(std::string text)
    {
        std::ranges::replace(text, '\'', '"');
        return text;
    }

    static QString described(const std::string& json)
    {
        std::string text;
        const auto error = test::errorOf([&] {
            const SafetensorsHeader header(json);
            for (const auto& entry : header.entries) {
                text += entry.fault.empty() ? fmt::format("{} {} {} {}-{};", entry.name, entry.typeName,
                                                  shapeText(entry.shape), entry.begin, entry.end)
                                            : fmt::format("{} is faulty;", entry.name);
            }
            text += header.metadata ? header.metadata.label() : "";
        });
        return error.isEmpty() ? QString::fromStdString(text) : error.section(':', 0, 0);
    }

private slots:
    void readsASafetensorsHeader_data()
    {
        QTest::addColumn<std::string>("json");
        QTest::addColumn<QString>("expected");
        const auto shaped = [](const std::string& shape, const std::string& name = "w") {
            return "'" + name + "':{'dtype':'U8','shape':" + shape + ",'data_offsets':[0,6]}";
        };
        const auto w = shaped("[2,3]");
        const auto add = [](const char* name, const std::string& members, const char* expected) {
            QTest::newRow(name) << doubleQuoted("{" + members + "}  ") << expected;
        };
        constexpr auto kInvalid = "invalid JSON on line 1";
        add("usual", w + "," + shaped("[]", "b"), "w U8 [2, 3] 0-6;b U8 [] 0-6;");
        add("spaced and reordered", " 'w': {'data_offsets': [ 0, 6 ], 'shape': [6], 'dtype': 'U8'} ",
            "w U8 [6] 0-6;");
        add("metadata", "'__metadata__':{'a':'\\'}'}," + w, "w U8 [2, 3] 0-6;{a: \"}}");
        add("nested metadata", "'__metadata__':{'a':{'b':1}}," + w, "w U8 [2, 3] 0-6;{a: {b: 1}}");
        add("escaped name", shaped("[6]", "\\u00e9"), "é U8 [6] 0-6;");
        add("repeated name", w + "," + shaped("[6]"), "w U8 [6] 0-6;");
        add("no tensors", "", "");
        add("negative size", shaped("[-6]"), "w is faulty;");
        add("fraction", shaped("[6.5]"), "w is faulty;");
        add("past 64 bits", shaped("[18446744073709551622]"), "w is faulty;");
        add("reversed range", "'w':{'dtype':'U8','shape':[6],'data_offsets':[6,0]}", "w is faulty;");
        add("no shape", "'w':{'dtype':'U8','dtype':'U8','data_offsets':[0,6]}", "w is faulty;");
        add("leading zero", shaped("[06]"), kInvalid);
        add("no comma", shaped("[2 3]"), kInvalid);
        add("comma in a list", shaped("[6,]"), kInvalid);
        add("comma at the end", w + ",", kInvalid);
        add("second object", w + "}{", kInvalid);
        add("control character", shaped("[6]", "a\tb"), kInvalid);
    }

    void readsASafetensorsHeader()
    {
        QFETCH(std::string, json);
        QTEST(described(json), "expected");
    }

    void droppingValuesLeavesTheOthersAsTheyWere()
    {
        Values values;
        const auto older = values.addContainer(Kind::List, {values.addText("older")});
        const auto level = values.level();
        const auto root = values.addContainer(Kind::List, {older});
        std::size_t kept = 1;
        // Every length on either side of what a run holds, across several blocks.
        for (int length = 0; length < 100; ++length) {
            std::vector<ValueId> items;
            for (int i = 0; i < length; ++i) {
                values.addContainer(Kind::Tuple, {values.addText("dropped"), root});
                items.push_back(i % 2 == 0 ? values.addInt(-i) : values.addText(std::to_string(i)));
            }
            const auto list = values.addContainer(Kind::List, items);
            values.append(root, std::array{length % 3 == 0 ? values.addAlias(list) : list});
            kept += items.size() + 1;
        }
        values.append(root, std::array{root, kNoValue});
        const auto before = values[root].toDatum();

        const auto after = values[values.keepOnly(root, level)];
        QCOMPARE(values.size(), level.nodes + kept);
        QCOMPARE(after.at(0).id(), older);
        QCOMPARE(after.toDatum(), before);
    }

    void anAliasSeesWhatIsAddedLater()
    {
        Values values;
        const auto dict = values.addDict();
        const auto alias = values.addAlias(dict);
        values.put(dict, "step", values.addInt(INT64_MIN));
        QCOMPARE(values[alias]["step"].integer(), INT64_MIN);
    }

    void aShardThatHoldsItselfEnds()
    {
        // d = {"params": {}, "batch_stats": {}}; d["params"]["self"] = d
        const test::ScratchFolder scratch;
        scratch.write("a.bin",
            "\x80\x02}q\0(U\x06params}U\x04selfh\0sU\x0b"
            "batch_stats}u."s);
        const auto checkpoint = openCheckpoint(
            scratch.write("m.index.json", doubleQuoted("{'weight_map': {'params/w': 'a.bin'}}")));

        QVERIFY(checkpoint->tensors.at(0).array->isDamaged());
        VERIFY_CONTAINS(QString::fromStdString(checkpoint->damage.at(0).message), "nesting");
    }
};

CKPTVIEW_TEST(TestIndex)
#include "index_test.moc"
