"""Reads headers with libclang, and writes C++ that uses each of their public declarations as a program may.

Functions are called rather than compared, so that they may gain parameters with defaults. The calls are
compiled and linked, but never run.
"""

import itertools
from collections import defaultdict
from pathlib import Path

from clang.cindex import (AccessSpecifier, AvailabilityKind, CursorKind as Kind, Diagnostic, Index,
                          TranslationUnit, TypeKind)

PRELUDE = """#include <type_traits>
template <class T> T&& Any() { return static_cast<T&&>(*static_cast<std::remove_reference_t<T>*>(nullptr)); }
"""
CLASSES = (Kind.CLASS_DECL, Kind.STRUCT_DECL)
ALIASES = (Kind.TYPE_ALIAS_DECL, Kind.TYPEDEF_DECL)
TEMPLATES = (Kind.CLASS_TEMPLATE, Kind.FUNCTION_TEMPLATE, Kind.TYPE_ALIAS_TEMPLATE_DECL)
NAMED_MEMBERS = (Kind.CXX_METHOD, Kind.FIELD_DECL, Kind.VAR_DECL, *CLASSES, *ALIASES, *TEMPLATES)
numbers = itertools.count()


def children(cursor, *kinds):
    return [child for child in cursor.get_children() if child.kind in kinds]


def public(cursor):
    return [child for child in cursor.get_children() if child.access_specifier == AccessSpecifier.PUBLIC]


def has_type(expression, type):
    return f"static_assert(std::is_same_v<decltype({expression}), {type.spelling}>);"


def argument_lists(function):
    """With every default taken, and with none."""
    parameters = children(function, Kind.PARM_DECL)
    values = [f"Any<{parameter.type.spelling}>()" for parameter in parameters]
    required = sum("=" not in (token.spelling for token in one.get_tokens()) for one in parameters)
    return [", ".join(values[:count]) for count in sorted({required, len(values)})]


def calls(function, callee):
    for arguments in argument_lists(function):
        call = f"{callee}({arguments})"
        yield f"void Use{next(numbers)}() {{ (void){call}; }}"
        if function.kind != Kind.CONSTRUCTOR:
            yield has_type(call, function.result_type)


def enum_uses(enum, name):
    for value in children(enum, Kind.ENUM_CONSTANT_DECL):
        yield f"static_assert(std::is_enum_v<decltype({name}::{value.spelling})>);"


def initialisers(record, name):
    """An aggregate can be filled by position and by name."""
    fields = children(record, Kind.FIELD_DECL)
    is_aggregate = (not children(record, Kind.CONSTRUCTOR, Kind.CXX_BASE_SPECIFIER)
                    and all(field.access_specifier == AccessSpecifier.PUBLIC for field in fields))
    if fields and is_aggregate:
        values = {field.spelling: "{}" if field.type.kind == TypeKind.CONSTANTARRAY
                  else f"Any<{field.type.spelling}>()" for field in fields}
        for items in values.values(), (f".{field} = {value}" for field, value in values.items()):
            yield f"static_assert(sizeof({name}{{{', '.join(items)}}}));"


def subclass(record, name):
    """A program's own implementation of an interface stays complete."""
    if pure := [method for method in children(record, Kind.CXX_METHOD) if method.is_pure_virtual_method()]:
        overrides = [f"{method.result_type.spelling} {method.displayname} "
                     f"{'const' * method.is_const_method()} noexcept override;" for method in pure]
        own = f"Own{next(numbers)}"
        yield f"struct {own} : {name} {{ {' '.join(overrides)} }};"
        if not children(record, Kind.CXX_BASE_SPECIFIER):
            yield f"static_assert(!std::is_abstract_v<{own}>);"


def member_names(name, members):
    """A template has no one signature to call it by, so only its name is looked up."""
    for member in members:
        is_constructor = member.spelling.startswith(member.semantic_parent.spelling + "<")
        if member.spelling and not is_constructor and member.kind in NAMED_MEMBERS:
            yield f"struct Own{next(numbers)} : {name} {{ using {name}::{member.spelling}; }};"


def instance_of(template, name):
    parameters = children(template, Kind.TEMPLATE_TYPE_PARAMETER, Kind.TEMPLATE_NON_TYPE_PARAMETER)
    arguments = ["float" if one.kind == Kind.TEMPLATE_TYPE_PARAMETER else f"{one.type.spelling}(1)"
                 for one in parameters]
    return f"{name}<{', '.join(arguments)}>"


def class_uses(record, name):
    yield f"static_assert(sizeof({name}));"
    yield from initialisers(record, name)
    yield from subclass(record, name)
    for member in public(record):
        if member.availability == AvailabilityKind.NOT_AVAILABLE:
            continue
        if member.kind == Kind.CXX_BASE_SPECIFIER:
            yield f"static_assert(std::is_base_of_v<{member.type.spelling}, {name}>);"
        elif member.kind == Kind.CONSTRUCTOR and not record.is_abstract_record():
            yield from calls(member, name)
        elif member.kind in (Kind.CXX_METHOD, Kind.CONVERSION_FUNCTION):
            yield from calls(member, f"Any<{'const ' * member.is_const_method()}{name}&>().{member.spelling}")
        elif member.kind in TEMPLATES:
            yield from member_names(name, [member])
        else:
            yield from uses(member, f"{name}::{member.spelling}")


def uses(cursor, name):
    if cursor.kind in CLASSES and cursor.is_definition() and cursor.displayname.isidentifier():
        yield from class_uses(cursor, name)
    elif cursor.kind == Kind.ENUM_DECL and cursor.spelling:
        yield from enum_uses(cursor, name)
    elif cursor.kind == Kind.FUNCTION_DECL:
        yield from calls(cursor, name)
    elif cursor.kind == Kind.FIELD_DECL:
        yield has_type(name, cursor.type)
    elif cursor.kind == Kind.VAR_DECL:
        yield f"static_assert(sizeof({name}));"
    elif cursor.kind in ALIASES:
        yield f"using Alias{next(numbers)} = {name};"
    elif cursor.kind in TEMPLATES:
        yield f"namespace use{next(numbers)} {{ using {name}; }}"
        if cursor.kind == Kind.CLASS_TEMPLATE and cursor.is_definition():
            yield from member_names(instance_of(cursor, name), public(cursor))


def gather(namespace, scope, found):
    for cursor in namespace.get_children():
        if cursor.kind == Kind.NAMESPACE:
            # Highway names its namespace after the instruction set, which depends on the compiler.
            inner = "HWY_NAMESPACE" if cursor.spelling.startswith("N_") else cursor.spelling
            gather(cursor, f"{scope}::{inner}", found)
        elif cursor.semantic_parent and cursor.semantic_parent.kind == Kind.NAMESPACE:
            if lines := list(uses(cursor, f"::{scope}::{cursor.spelling}")):
                found[Path(cursor.location.file.name)] += [f"namespace {scope} {{", *lines, "}"]


def uses_by_header(root, headers):
    """For each header, named from `root`, C++ that includes it alone and uses all that it declares."""
    text = "".join(f'#include "{header}"\n' for header in headers)
    name = str(root / "all.cc")
    unit = Index.create().parse(name, ["-std=c++20", f"-I{root}"], [(name, text)],
                                TranslationUnit.PARSE_SKIP_FUNCTION_BODIES)
    errors = [str(fault) for fault in unit.diagnostics if fault.severity >= Diagnostic.Error]
    assert not errors, errors
    found = defaultdict(list)
    for namespace in children(unit.cursor, Kind.NAMESPACE):
        if namespace.spelling == "nightjar":
            gather(namespace, "nightjar", found)
    return {header: "\n".join([f'#include "{header}"', *found[root / header], ""]) for header in headers}
