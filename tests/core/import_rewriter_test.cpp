#include "core/io/text.h"
#include "core/python/import_rewriter.h"
#include "tests/support/test_support.h"

#include <QRandomGenerator>

#include <array>

using namespace ckptview;

class TestImportRewriter : public QObject {
    Q_OBJECT

    static QByteArray ported(const QByteArray& source, PortSource from = PortSource::Torch)
    {
        return QByteArray::fromStdString(rewriteImports(source.toStdString(), from).text);
    }

    static void row(const char* name, const QByteArray& source, const QByteArray& expected)
    {
        QTest::newRow(name) << source << expected;
    }

    static void addColumns()
    {
        QTest::addColumn<QByteArray>("source");
        QTest::addColumn<QByteArray>("expected");
    }

private slots:
    void keepsEachBoundName_data()
    {
        addColumns();
        row("bare", "import torch", "import mindtorch.torch as torch");
        row("aliased", "import torch.nn.functional as F", "import mindtorch.torch.nn.functional as F");
        row("a submodule binds its root", "import torch.nn",
            "import mindtorch.torch.nn, mindtorch.torch as torch");
        row("several", "import os, torch as t, torchvision, sys",
            "import os, mindtorch.torch as t, mindtorch.torchvision as torchvision, sys");
        row("from", "from torchaudio import transforms as T",
            "from mindtorch.torchaudio import transforms as T");
        row("star", "from torch.nn import *", "from mindtorch.torch.nn import *");
        row("parenthesised", "from torch import (  # torch\n    nn,\n    optim,\n)\n",
            "from mindtorch.torch import (  # torch\n    nn,\n    optim,\n)\n");
        row("continued", "import os, \\\r\n  torch \\\r\n . nn as nn\r\n",
            "import os, \\\r\n  mindtorch.torch \\\r\n . nn as nn\r\n");
        row("indented", "def f():\n\timport torch  # late\n",
            "def f():\n\timport mindtorch.torch as torch  # late\n");
        row("on one line", "if x: import torch;from torch import nn",
            "if x: import mindtorch.torch as torch;from mindtorch.torch import nn");
        row("after a byte-order mark", "\xEF\xBB\xBFimport torch\r\n",
            "\xEF\xBB\xBFimport mindtorch.torch as torch\r\n");
        row("lone CR", "# old Mac\rimport torch\r", "# old Mac\rimport mindtorch.torch as torch\r");
        row("a name that torch alone has stays", "from torch import nn, onnx as o  # x",
            "from mindtorch.torch import nn; from torch import onnx as o  # x");
        row("the first name stays", "from torch import onnx,nn",
            "from mindtorch.torch import nn; from torch import onnx");
        row("a module that torch alone has stays", "import torch.onnx as onnx, torch",
            "import torch.onnx as onnx, mindtorch.torch as torch");
    }

    void keepsEachBoundName()
    {
        QFETCH(QByteArray, source);
        QTEST(ported(source), "expected");
        QTEST(ported(ported(source)), "expected");
    }

    void portsFromMsAdapter_data()
    {
        addColumns();
        row("aliased", "import msadapter.pytorch as torch", "import mindtorch.torch as torch");
        row("from a submodule", "from msadapter.pytorch.nn import ReLU",
            "from mindtorch.torch.nn import ReLU");
        row("vision", "from msadapter.torchvision import models", "from mindtorch.torchvision import models");
        row("tools", "from msadapter.tools import pth2ckpt", "from mindtorch.tools import pth2ckpt");
        row("the renamed package", "from msadapter import pytorch, torchvision",
            "from mindtorch import torch as pytorch, torchvision");
        row("the renamed package, aliased", "from msadapter import pytorch as t",
            "from mindtorch import torch as t");
        row("dotted uses stay valid", "import msadapter.pytorch.nn",
            "import mindtorch.torch.nn, mindtorch as msadapter; msadapter.pytorch = msadapter.torch");
        row("the root", "import msadapter as m", "import mindtorch as m; m.pytorch = m.torch");
        row("real torch stays", "import torch, msadapter_x", "import torch, msadapter_x");
    }

    void portsFromMsAdapter()
    {
        QFETCH(QByteArray, source);
        QTEST(ported(source, PortSource::MsAdapter), "expected");
        QTEST(ported(ported(source, PortSource::MsAdapter), PortSource::MsAdapter), "expected");
    }

    void leavesAllElseAlone_data()
    {
        QTest::addColumn<QByteArray>("source");
        const auto alone = [](const char* name, const char* source) {
            QTest::newRow(name) << QByteArray(source);
        };
        alone("look-alikes", "import torchmetrics, pytorch, torch_npu, a.torch\nfrom torch2 import nn");
        alone("a look-alike beyond ASCII", "import torch\xC3\xA9");
        alone("another package's torch", "from safetensors import torch\nimport numpy as torch");
        alone("relative", "from . import torch\nfrom .torch import nn\nfrom ...torch.nn import ReLU");
        alone("other uses of from", "def f():\n  yield from torch\n  raise E from torch");
        alone("comment", "# it's; import torch \\");
        alone("docstring", "'''\nimport torch\n\\'''; import torch'''");
        alone("continued string", "x = 'a\\\r\nimport torch'");
        alone("raw string", "x = r'\\'; import torch', '\\\\'");
        alone("string after a keyword", "x = a if'{; import torch'else b");
        alone("f-string reusing its quotes", "x = f\"{d[\"; import torch\"]}\"");
        alone("f-string with a quote in a format", "x = f\"{a:'>#{w}x} {{ \\N{DASH}; import torch\"");
        alone("f-string over lines", "x = f'{a # it's }\n + {1: 2}[1]}; import torch'");
        alone("raw f-string", "x = rf'\\N{a}\\{b}; import torch'");
        alone("Latin-1", "# coding: latin-1\nx = '\xE9'");
        alone("GBK ending in a backslash's byte", "#!/bin/python\n# -*- coding: GBK -*-\nx = '\xD5\x5C'");
        alone("Shift JIS", "# coding=Shift_JIS\nx = '\xB1\x95\x5C'");
        alone("Python 2", "print `x`, ur'a'");
    }

    void leavesAllElseAlone()
    {
        QFETCH(QByteArray, source);
        // The import at the end shows that the scan kept its place.
        QCOMPARE(ported(source + "\nimport torch\n"), source + "\nimport mindtorch.torch as torch\n");
    }

    void reportsAModuleWithoutCounterpart()
    {
        const auto result =
            rewriteImports("import torch\r\nfrom torch.utils.tensorboard import X\r\n", PortSource::Torch);
        QCOMPARE(result.text, "import mindtorch.torch as torch\r\nfrom torch.utils.tensorboard import X\r\n");
        QCOMPARE(result.notes.size(), 1U);
        QCOMPARE(result.notes[0].line, 2U);
        QVERIFY(contains(result.notes[0].message, "torch.utils.tensorboard"));
    }

    void leavesAFileInWhichTorchWouldMeanTwoThings()
    {
        const std::string source = "import torch\nimport torch.onnx\nfrom torch import nn\n";
        const auto result = rewriteImports(source, PortSource::Torch);
        QCOMPARE(result.text, source);
        QCOMPARE(result.notes.size(), 1U);
        QVERIFY(contains(result.notes[0].message, "whole file"));
    }

    void refusesWhatIsNotPython_data()
    {
        addColumns();
        row("open string", "import torch\nx = 'a\n'", "line 2, a string is never closed");
        row("open field", "import torch\nx = f'{a", "line 2, a string is never closed");
        row("open bracket", "f(\nimport torch", "line 1, a bracket is never closed");
        row("stray bracket", "import torch)", "never opened");
        row("shifting encoding", "# coding: iso-2022-jp\nimport torch", "not supported");
        row("binary", QByteArray("import torch\0", 13), "NUL");
        row("endless nesting", "import torch\n" + QByteArray("f'{").repeated(100000), "limit");
    }

    void refusesWhatIsNotPython()
    {
        QFETCH(QByteArray, source);
        QFETCH(QByteArray, expected);
        const auto error = test::errorOf([&] { ported(source); });
        QVERIFY2(error.contains(expected), qPrintable(error));
    }

    void anyTextKeepsItsLinesAndSettlesInOneRun()
    {
        const std::array pieces{"import ", "from torch import ", "torch", "torch", "nn", "onnx", ".", ", ",
            ",", " as ", "\n", "\n", "\\\n", "; ", "(", ")", "'", "f'{", "}", "#", "*"};
        QRandomGenerator random(1);
        int changed = 0;
        for (int round = 0; round < 20000; ++round) {
            QByteArray source;
            for (int length = random.bounded(12); length > 0; --length) {
                source += pieces.at(random.bounded(static_cast<int>(pieces.size())));
            }
            QByteArray once;
            if (test::errorOf([&] { once = ported(source); }).isEmpty()) {
                QCOMPARE(once.count('\n'), source.count('\n'));
                QCOMPARE(ported(once), once);
                changed += once != source ? 1 : 0;
            }
        }
        QVERIFY(changed > 100);
    }
};

CKPTVIEW_TEST(TestImportRewriter)
#include "import_rewriter_test.moc"
